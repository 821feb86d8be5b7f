"""Which values and which code are the same for all threads of a block. Whatever is not understood is not."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _effects, _flow
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

# An op with this attribute vouches that its results are the same for all threads.
VOUCHED = "same_for_block"


def is_uniform(*values: Value) -> bool:
    seen: set[Value] = set()
    waiting = list(values)
    while waiting:
        value = waiting.pop()
        if value in seen:
            continue
        seen.add(value)
        inputs = inputs_of(value)
        if inputs is None:
            return False
        waiting += inputs
    return True


def inputs_of(value: Value) -> list[Value] | None:
    """The values that decide this one, or None if it can differ between threads regardless."""
    op = b.producer(value)
    if op is None:
        return _argument_inputs(ir.BlockArgument(value))
    if _effects.is_in(op, "same-for-block") or VOUCHED in op.attributes:
        return []
    if op.name in ("memref.alloc", "memref.alloca") and b.is_workgroup_memory(value.type):
        return ops.operands(op)
    if ops.regions(op):
        return _carried_inputs(op, value, ops.results(op))
    if _effects.is_in(op, "same-for-same-operands") and not _effects.is_in(op, "own-to-thread"):
        return ops.operands(op)
    if _effects.is_in(op, "only-compute") or _effects.calls_one_of(op, "math-callees"):
        return ops.operands(op)
    if op.name == "func.call" and (callee := _flow.callee_of(op)) is not None:
        returns = ops.children(callee, "func.return")
        return [*(end.operands[ops.results(op).index(value)] for end in returns), *conditions(callee)]
    return None


def _argument_inputs(argument: ir.BlockArgument[ir.Type]) -> list[Value] | None:
    block, position = argument.owner, argument.arg_number
    op = block.owner.operation
    if block != block.region.blocks[0]:
        return None
    if ops.is_kernel(op):
        is_attribution = position >= len(ops.argument_types(op))
        return None if is_attribution and not b.is_workgroup_memory(argument.type) else []
    if op.name in _effects.FUNCTIONS:
        calls = calls_of(op)
        return None if calls is None or op.name == "gpu.func" else [ops.operands(call)[position] for call in calls]
    if _effects.is_in(op, "regions.counted-loops") and position < len(block.arguments) - len(op.results):
        return _deciding_operands(op)
    return _carried_inputs(op, argument, list(block.arguments))


def _carried_inputs(op: Op, value: Value, among: list[Value]) -> list[Value] | None:
    """For a result of an op with regions, or a value that it hands from one to the next. `among` are its fellows."""
    if op.name not in ("scf.for", "scf.if", "scf.while", "scf.index_switch", "affine.for", "affine.if"):
        return None
    givers = [child for child in ops.children(op) if child.has_trait(ir.IsTerminatorTrait)]
    if op.name == "scf.while":
        condition, back_edge = givers
        givers = [op, back_edge] if value in list(ops.body(op).arguments) else [condition]
    elif _effects.is_in(op, "regions.counted-loops"):
        givers.append(op)
    # Each of them has the carried values last.
    from_end = among.index(value) - len(among)
    return [*(_deciding_operands(op) or []), *(ops.operands(giver)[from_end] for giver in givers)]


def calls_of(function: Op) -> list[Op] | None:
    """None if the function's address is taken, since it can then be called from anywhere."""
    name, calls = ops.symbol(function), []
    reference = ir.FlatSymbolRefAttr.get(name)
    for op in ops.walk(ops.parent(function)):
        if _effects.callee(op) == name:
            calls.append(op)
        elif op.name in ("func.constant", "llvm.mlir.addressof") and reference in ops.attributes(op).values():
            return None
    return calls


def _deciding_operands(op: Op) -> list[Value] | None:
    """Those that decide whether and how often an op runs its regions, or None if that is not known."""
    operands = ops.operands(op)
    if op.name in _effects.FUNCTIONS or _effects.is_in(op, "regions.always"):
        return []
    if op.name == "scf.while":
        return ops.operands(ops.children(op, "scf.condition")[0])[:1]
    if _effects.is_in(op, "regions.counted-loops"):
        return operands[: len(operands) - len(op.results)]
    return operands if _effects.is_in(op, "regions.branches") else None


def reachable(start: Iterable[ir.Block], avoided: Collection[ir.Block] = ()) -> list[ir.Block]:
    found: list[ir.Block] = []
    waiting = list(start)
    while waiting:
        block = waiting.pop()
        if block not in avoided and block not in found:
            found.append(block)
            waiting += block.successors
    return found


def _is_passed_once(block: ir.Block) -> bool:
    """Whether every way through the region goes through `block`, and none comes back to it."""
    around = reachable([block.region.blocks[0]], avoided=[block])
    can_be_avoided = any(len(other.successors) == 0 for other in around)
    return not can_be_avoided and block not in reachable(block.successors)


def conditions(holder: Op) -> list[Value]:
    """What the jumps between its blocks depend on."""
    return [ops.operands(jump)[0] for jump in ops.children(holder) if len(jump.successors) > 1]


def _deciders(op: Op) -> list[Value] | None:
    """The values that decide whether the op that holds `op` runs it, or None if that is not known."""
    parent = ops.parent(op)
    deciding = _deciding_operands(parent)
    if deciding is not None and len(op.block.region.blocks) > 1 and not _is_passed_once(op.block):
        deciding += conditions(parent)
    return deciding


def deciders_of_reaching(op: Op) -> list[Value] | None:
    """The same for all the ops around it, and around each call that leads to it."""
    found: list[Value] = []
    sites, functions = [op], []
    for site in sites:
        for member in nesting(site):
            if (deciding := _deciders(member)) is None:
                return None
            found += deciding
        function = ops.enclosing(site, *_effects.FUNCTIONS)
        if function not in functions and not ops.is_kernel(function):
            functions.append(function)
            if (calls := calls_of(function)) is None:
                return None
            sites += calls
    return found


def splits_threads(op: Op) -> bool:
    """Whether the op that holds `op` can run it for some of its threads and not for others."""
    deciding = _deciders(op)
    return deciding is None or not is_uniform(*deciding)


def nesting(op: Op) -> Iterator[Op]:
    """`op` and the ops around it, short of its function."""
    while op.name not in _effects.FUNCTIONS:
        yield op
        op = ops.parent(op)


def call_by_some(function: Op) -> Op | None:
    """A call that leads to `function` and that only some threads may make, or a function with unknown callers."""
    functions = [function]
    for callee in functions:
        calls = [] if ops.is_kernel(callee) else calls_of(callee)
        if calls is None:
            return callee
        for call in calls:
            if any(map(splits_threads, nesting(call))):
                return call
            if (caller := ops.enclosing(call, *_effects.FUNCTIONS)) not in functions:
                functions.append(caller)
    return None


def is_reached_by_all(op: Op) -> bool:
    return not any(map(splits_threads, nesting(op))) and call_by_some(ops.enclosing(op, *_effects.FUNCTIONS)) is None
