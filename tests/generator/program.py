"""A random kernel, from a seed, that mixes divergence, helpers, cross-lane ops, LDS and types.

Its reference runs the source's structure with masks, and knows nothing of the lowering or the simulator.
"""

import itertools
import random

import numpy as np
from generator import arithmetic, lanes
from generator.arithmetic import any_type, below, binary, condition, constant, observe, pick
from generator.scope import APART, BRANCHED, TOGETHER, Block, Scope
from generator.values import I32, I64, Value

BLOCKS = 2
DEEPEST = 3
BUFFERS = "%given: memref<512xi64>, %seen: memref<512xi64>, %tally: memref<4xi64>"


class Program:
    def __init__(self, seed):
        self.random, self._numbers = random.Random(seed), itertools.count()
        self.block_size = self.random.choice([1, 5, 32, 40, 64, 64, 100, 128, 200])
        self.helpers = []
        self._body = Scope(self)
        self._start(self._body)
        fill(self._body, self.random.randint(4, 8))
        self._is_size_known = self.random.random() < 0.5

    def name(self, prefix):
        return f"{prefix}{next(self._numbers)}"

    def _start(self, scope):
        scope.do("%t = gpu.thread_id x\n%g = gpu.global_id x\n%b = gpu.block_id x")
        thread = scope.let(I32, "arith.index_cast %t : index to i32", lambda block, mask: block.thread[:, None])
        number = scope.let(I32, "arith.index_cast %b : index to i32", lambda block, mask: np.array(block.number))
        given = scope.let(I64, "memref.load %given[%g] : memref<512xi64>", lambda block, mask: block.given[:, None])
        scope.values += [thread, given]
        scope.shared.append(binary(scope, "addi", number, self.random.randrange(9)))

    def __str__(self):
        known = f"attributes {{known_block_size = array<i32: {self.block_size}, 1, 1>}}" if self._is_size_known else ""
        helpers = "\n".join(helper.text for helper in self.helpers)
        kernel = f"gpu.func @main({BUFFERS}) kernel {known} {{\n{self._body}\ngpu.return\n}}"
        return f"gpu.module @kernels {{\n{helpers}\n{kernel}\n}}\n"

    def reference(self, given, wave_size):
        """What `seen` and `tally` hold after a launch."""
        seen, tally = np.zeros(512, np.uint64), np.zeros(4, np.uint64)
        for number in range(BLOCKS):
            own = slice(number * self.block_size, (number + 1) * self.block_size)
            block = Block(number, self.block_size, wave_size, given[own], seen[own], tally)
            self._body.run(block, np.ones(self.block_size, bool))
        return seen, tally


def fill(scope, count):
    statements = [arithmetic.compute] * 2 + [lanes.subgroup_reduce, lanes.ballot, lanes.broadcast] + [lanes.repeat] * 3
    statements += [lanes.private_table, lanes.tally]
    if scope.reach <= BRANCHED:
        statements += [lanes.all_reduce]
    if scope.reach == TOGETHER:
        statements += [lanes.shuffle, lanes.exchange, lanes.mapped_tally]
    if scope.depth < DEEPEST:
        statements += [branch, branch, branch, twin_branch, jump, switch, counted_loop, while_loop, call]
    for _ in range(count):
        scope.values.append(value := scope.random.choice(statements)(scope))
        if scope.random.random() < 0.7:
            observe(scope, value)


def _decider(scope, reach):
    """A value that steers control flow, and who then reaches the inside."""
    if scope.random.random() < 0.3:
        return scope.random.choice(scope.shared), TOGETHER if scope.reach == TOGETHER else reach
    return pick(scope), reach


def _arm(scope, reach, kind):
    inner = scope.inner(reach)
    fill(inner, scope.random.randint(1, 3))
    return inner, pick(inner, kind)


def _choice(result, arms, chosen):
    """The step that sends each thread through one arm. `chosen` gives the arm's number."""

    def step(block, mask):
        block[result], numbers = np.array(0), chosen(block)
        for number, (inner, value) in enumerate(arms):
            if (taking := mask & (numbers == number)).any():
                inner.run(block, taking)
                block[result] = np.where(taking[:, None], block[value], block[result])

    return step


def _if(scope, test, arms):
    result = scope.new(arms[0][1].type)
    then, otherwise = (f"{inner}\nscf.yield {value} : {value.type}" for inner, value in arms)
    text = f"{result} = scf.if {test} -> {result.type} {{\n{then}\n}} else {{\n{otherwise}\n}}"
    scope.do(text, _choice(result, arms, lambda block: 1 - block[test][:, 0].astype(int)))
    return result


def branch(scope):
    value, reach = _decider(scope, BRANCHED)
    test, kind = condition(scope, value), any_type(scope)
    return _if(scope, test, [_arm(scope, reach, kind) for _ in range(2)])


def _twins(scope):
    """Two arms with the same one op."""
    lanes.repeat(scope)
    op, arms = scope.random.choice(scope.repeats), [scope.inner(APART), scope.inner(APART)]
    return [(inner, inner.let(*op)) for inner in arms]


def twin_branch(scope):
    return _if(scope, condition(scope, pick(scope)), _twins(scope))


def jump(scope):
    """A branch in the cf dialect."""
    test, kind = condition(scope, pick(scope)), any_type(scope)
    arms = _twins(scope) if scope.random.random() < 0.4 else [_arm(scope, APART, kind) for _ in range(2)]
    result, joined = scope.new(arms[0][1].type), scope.program.name("%j")
    yes, no = (f"{inner}\ncf.br ^end({value} : {value.type})" for inner, value in arms)
    scope.do(
        f"{result} = scf.execute_region -> {result.type} {{\ncf.cond_br {test}, ^yes, ^no\n^yes:\n{yes}\n^no:\n{no}\n"
        f"^end({joined}: {result.type}):\nscf.yield {joined} : {result.type}\n}}",
        _choice(result, arms, lambda block: 1 - block[test][:, 0].astype(int)),
    )
    return result


def switch(scope):
    """Only one case leads to each arm, since it is open whether threads that came by different ones run together."""
    value, reach = _decider(scope, APART)
    number, result = below(scope, value, 3), scope.new(any_type(scope))
    arms = [_arm(scope, reach, result.type) for _ in range(3)]
    labels = ["case 0", "case 1", "default"]
    cases = [f"{label} {{\n{arm}\nscf.yield {x} : {x.type}\n}}" for label, (arm, x) in zip(labels, arms, strict=True)]
    text = f"{result} = scf.index_switch {scope.index(number)} -> {result.type}\n" + "\n".join(cases)
    scope.do(text, _choice(result, arms, lambda block: block[number][:, 0]))
    return result


def _loop(scope):
    """The parts of a loop, and its step."""
    value, reach = _decider(scope, APART)
    trips, first = below(scope, value, 4), pick(scope, kind := any_type(scope))
    inner, counter, carried, result = scope.inner(reach), scope.new(I32), scope.new(kind), scope.new(kind)
    inner.values += [counter, carried]
    fill(inner, scope.random.randint(1, 3))
    following = pick(inner, kind)

    def step(block, mask):
        block[carried] = block[first]
        for trip in range(3):
            if (going := mask & (trip < block[trips][:, 0])).any():
                block[counter] = np.array(trip)
                inner.run(block, going)
                block[carried] = np.where(going[:, None], block[following], block[carried])
        block[result] = block[carried]

    return trips, first, counter, carried, inner, following, result, step


def counted_loop(scope):
    trips, first, counter, carried, inner, following, result, step = _loop(scope)
    zero, one = constant(scope, I32, 0), constant(scope, I32, 1)
    head = f"scf.for {counter} = {zero} to {trips} step {one} iter_args({carried} = {first}) -> {result.type} : i32"
    scope.do(f"{result} = {head} {{\n{inner}\nscf.yield {following} : {result.type}\n}}", step)
    return result


def while_loop(scope):
    trips, first, counter, carried, inner, following, result, step = _loop(scope)
    zero, one, kinds = constant(scope, I32, 0), constant(scope, I32, 1), f"i32, {result.type}"
    scope.do(
        f"""{result}_n, {result} = scf.while ({counter}_h = {zero}, {carried}_h = {first}) : ({kinds}) -> ({kinds}) {{
{counter}_go = arith.cmpi ult, {counter}_h, {trips} : i32
scf.condition({counter}_go) {counter}_h, {carried}_h : {kinds}
}} do {{
^bb({counter}: i32, {carried}: {result.type}):
{inner}
{counter}_next = arith.addi {counter}, {one} : i32
scf.yield {counter}_next, {following} : {kinds}
}}""",
        step,
    )
    return result


class Helper:
    """A function that can be called wherever at least the threads of `reach` are."""

    def __init__(self, caller):
        program, is_inlined = caller.program, caller.random.random() < 0.5
        self.name = program.name("@helper")
        self.reach = caller.reach if is_inlined or caller.reach == TOGETHER else APART
        self.body = Scope(program, self.reach, depth=caller.depth + 1)
        self.parameters = [Value(program.name("%p"), kind) for kind in (I32, I64, any_type(caller))]
        self.body.shared, self.body.values = self.parameters[:1], self.parameters[1:]
        self.body.do("%t = gpu.thread_id x\n%g = gpu.global_id x")
        fill(self.body, caller.random.randint(1, 3))
        self.result = pick(self.body)
        parameters = ", ".join(f"{value}: {value.type}" for value in self.parameters)
        head = f"func.func private {self.name}({BUFFERS}, {parameters}) -> {self.result.type}"
        attributes = "" if is_inlined else "attributes {no_inline}"
        self.text = f"{head} {attributes} {{\n{self.body}\nreturn {self.result} : {self.result.type}\n}}"


def call(scope):
    known = [helper for helper in scope.program.helpers if helper.reach >= scope.reach]
    if known and scope.random.random() < 0.5:
        helper = scope.random.choice(known)
    else:
        scope.program.helpers.append(helper := Helper(scope))
    shared = arithmetic.convert(scope, scope.random.choice(scope.shared), I32)
    arguments = [shared, *(pick(scope, parameter.type) for parameter in helper.parameters[1:])]

    def meaning(block, mask):
        for parameter, argument in zip(helper.parameters, arguments, strict=True):
            block[parameter] = block[argument]
        helper.body.run(block, mask)
        return block[helper.result]

    names, kinds = ", ".join(map(str, arguments)), ", ".join(str(argument.type) for argument in arguments)
    signature = f"(memref<512xi64>, memref<512xi64>, memref<4xi64>, {kinds}) -> {helper.result.type}"
    return scope.let(
        helper.result.type, f"func.call {helper.name}(%given, %seen, %tally, {names}) : {signature}", meaning
    )
