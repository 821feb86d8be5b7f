"""Statements in which threads work together: cross-lane ops, LDS and atomics."""

import functools

import numpy as np
from generator.arithmetic import any_type, below, condition, constant, pick, select
from generator.values import FLOAT_REDUCTIONS, I1, I32, I64, INTEGER_REDUCTIONS, Type, combine

LDS = "#gpu.address_space<workgroup>"


def _repeatable(scope, kind, text, meaning):
    """The very same op may come again under other branches, which invites passes to merge the two."""
    scope.repeats.append((kind, text, meaning))
    return scope.let(kind, text, meaning)


def repeat(scope):
    return scope.let(*scope.random.choice(scope.repeats)) if scope.repeats else subgroup_reduce(scope)


def _by_group(groups, mask, array, function):
    """Each thread gets `function` of the rows of its group's active threads."""
    result = array.copy()
    for group in set(groups[mask]):
        result[groups == group] = function(array[mask & (groups == group)])
    return result


def _reduction(scope, kind):
    name, op = scope.random.choice(list((FLOAT_REDUCTIONS if kind.is_float else INTEGER_REDUCTIONS).items()))
    return name, lambda rows: functools.reduce(functools.partial(combine, op, kind), rows)


def subgroup_reduce(scope):
    value = pick(scope, kind := any_type(scope))
    name, function = _reduction(scope, kind)
    size, stride = scope.random.choice([(64, 1), (64, 1), (64, 1), (32, 1), (8, 1), (4, 2), (2, 16)])
    cluster = f"cluster(size = {size}, stride = {stride})" if size < 64 else ""

    def meaning(block, mask):
        groups = block.wave * 64 + (block.lane & ~((size - 1) * stride))
        return _by_group(groups, mask, block[value], function)

    return _repeatable(scope, kind, f"gpu.subgroup_reduce {name} {value} {cluster} : ({kind}) -> {kind}", meaning)


def all_reduce(scope):
    value = pick(scope, kind := any_type(scope, lengths=[0]))
    name, function = _reduction(scope, kind)
    text = f"gpu.all_reduce {name} {value} {{}} : ({kind}) -> {kind}"
    result = scope.let(kind, text, lambda block, mask: _by_group(block.thread * 0, mask, block[value], function))
    scope.shared.append(result)
    return result


def ballot(scope):
    vote = condition(scope, pick(scope))

    def meaning(block, mask):
        return _by_group(block.wave, mask, block[vote] << block.lane[:, None].astype(np.uint64), np.sum)

    return _repeatable(scope, I64, f"gpu.ballot {vote} : i64", meaning)


def broadcast(scope):
    value = pick(scope, kind := any_type(scope))
    text = f"gpu.subgroup_broadcast {value}, first_active_lane : {kind}"
    return _repeatable(scope, kind, text, lambda block, mask: _by_group(block.wave, mask, block[value], lambda x: x[0]))


def shuffle(scope):
    """All threads must be there, and each wave must have `width` lanes."""
    value = pick(scope, kind := any_type(scope))
    width = scope.random.randint(1, scope.program.block_size % 32 or 32)
    width = 1 << width.bit_length() - 1 if scope.random.random() < 0.6 else width
    mode = scope.random.choice(["xor", "up", "down", "idx"])
    offset = below(scope, pick(scope), width + 2) if scope.random.random() < 0.5 else None
    offset = offset or constant(scope, I32, scope.random.randrange(width + 1))
    moved, valid = scope.new(kind), scope.new(I1)

    def step(block, mask):
        by, lane = block[offset][:, 0].astype(np.int64), block.lane
        origin = {"xor": lane ^ by, "up": lane - by, "down": lane + by, "idx": by}[mode]
        is_valid = (lane < width) & (origin >= 0) & (origin < width)
        block[valid] = is_valid[:, None]
        block[moved] = block[value][np.where(is_valid, block.thread - lane + origin, 0)]

    scope.do(f"{moved}, {valid} = gpu.shuffle {mode} {value}, {offset}, {constant(scope, I32, width)} : {kind}", step)
    return select(scope, valid, moved, value)


def _stored(scope, kind, space, length):
    """A new buffer, with its type."""
    name, memref = scope.program.name("%m"), f"memref<{length}x{kind}{space}>"
    scope.do(f"{name} = memref.{scope.random.choice(['alloc', 'alloca'])}() : {memref}")
    return name, memref


def _gathered(scope, buffer, memref, element, length, rows):
    """Reads a scalar or a vector from anywhere in a buffer. `rows` gives each thread's view of that."""
    count = scope.random.choice([0, 0, 2, 3, 4]) if length > 4 else 0
    kind, start = Type(element.element, count), below(scope, pick(scope), length - max(count, 1) + 1)
    place = f"{buffer}[{scope.index(start)}] : {memref}"

    def meaning(block, mask):
        return np.take_along_axis(rows(block), block[start].astype(np.int64) + np.arange(max(count, 1)), axis=1)

    return scope.let(kind, f"vector.load {place}, {kind}" if count else f"memref.load {place}", meaning)


def exchange(scope):
    """Each thread leaves a value in LDS, and takes another's."""
    size, value = scope.program.block_size, pick(scope, element := any_type(scope, lengths=[0]))
    buffer, memref = _stored(scope, element, f", {LDS}", size)
    scope.do(f"memref.store {value}, {buffer}[%t] : {memref}\ngpu.barrier")
    result = _gathered(scope, buffer, memref, element, size, lambda block: np.tile(block[value].T, (size, 1)))
    scope.do("gpu.barrier")
    return result


def private_table(scope):
    element = any_type(scope, lengths=[0])
    items = [pick(scope, element) for _ in range(scope.random.choice([2, 5]))]
    buffer, memref = _stored(scope, element, "", len(items))
    for position, item in enumerate(items):
        scope.do(f"affine.store {item}, {buffer}[{position}] : {memref}")
    return _gathered(scope, buffer, memref, element, len(items), lambda block: np.hstack([block[x] for x in items]))


def tally(scope):
    amount, slot = pick(scope, I64), below(scope, pick(scope), 4)
    text = f"memref.atomic_rmw addi {amount}, %tally[{scope.index(slot)}] : (i64, memref<4xi64>) -> i64"
    scope.do(
        f"{scope.new(I64)} = {text}",
        lambda block, mask: np.add.at(block.tally, block[slot][mask, 0].astype(np.int64), block[amount][mask, 0]),
    )
    return amount


def mapped_tally(scope):
    """Adds each index of a loop that is spread over the block."""
    count, slot, name = scope.random.choice([1, 7, 64, 200]), scope.random.randrange(4), scope.program.name("%f")
    mapping = scope.random.choice(["thread<x>", "thread<y>", "thread<linear_dim_0>", "warp<x>"])

    def step(block, mask):
        block.tally[slot : slot + 1] += np.uint64(sum(range(count)))

    scope.do(
        f"""scf.forall ({name}) in ({count}) {{
{name}_at = arith.constant {slot} : index
{name}_x = arith.index_cast {name} : index to i64
{name}_old = memref.atomic_rmw addi {name}_x, %tally[{name}_at] : (i64, memref<4xi64>) -> i64
}} {{mapping = [#gpu.{mapping}]}}""",
        step,
    )
    return pick(scope)
