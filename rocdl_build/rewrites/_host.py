"""Tells the host's code from the code that launches will take to the device, and makes such launches."""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _effects, _mapping
from rocdl_build.rewrites._launch import member
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

# A launch's region takes the ids and sizes of its block and thread.
_LAUNCH_ARGUMENTS = 12
SERIAL_LOOPS = ("scf.for", "scf.while")


def functions(top: Op) -> list[Op]:
    """Those with a body that are no kernels, less the helpers that launches and parallel loops call."""
    holders = [op for part in ops.children(top, "func.func") for op in ops.find(part, "gpu.launch", *_mapping.LOOPS)]
    holders += [op for op in ops.children(top, "func.func") if ops.is_kernel(op)]
    helpers = {_effects.callee(op) for holder in holders for op in _effects.with_callees(holder, top)}
    defined = [op for op in ops.children(top, "func.func") if ops.has_body(op) and not ops.is_kernel(op)]
    return [op for op in defined if ops.symbol(op) not in helpers]


def is_placed(op: Op) -> bool:
    """Whether it is a launch, or a loop that says how it is to be launched."""
    return op.name == "gpu.launch" or bool(_mapping.axes_of(op))


def find(top: Op, *names: str) -> list[Op]:
    """In the host's functions, and outside of what is placed already."""
    return [op for function in functions(top) for op in _unplaced(function) if op.name in names]


def _unplaced(holder: Op) -> list[Op]:
    return [op for child in ops.children(holder) if not is_placed(child) for op in (child, *_unplaced(child))]


def is_in_parallel_loop(op: Op) -> bool:
    return ops.enclosing(ops.parent(op), "func.func", *_mapping.LOOPS).name in _mapping.LOOPS


def obstacle(loop: Op, top: Op, host_ops: Sequence[str]) -> str:
    """What keeps a loop from running in a kernel, in words that follow "since it"."""
    members = _effects.with_callees(loop, top)
    defined = {ops.symbol(op) for op in members if op.name in _effects.FUNCTIONS and ops.has_body(op)}
    for op in members:
        if op.name in ("memref.alloc", "memref.alloca") and ops.operands(op):
            return "allocates a buffer of dynamic size, which a kernel cannot"
        if ops.matching([op.name], host_ops):
            return f"holds a {op.name} that a kernel cannot run"
        if _effects.is_in(op, "calls") and _effects.callee(op) not in defined:
            return "calls a function that the source does not define"
    if any(isinstance(value.type, ir.RankedTensorType | ir.UnrankedTensorType) for value in b.taken_from_outside(loop)):
        return "uses a tensor; give it a memref"
    return ""


def new_launch(grid: Sequence[Value], block: Sequence[Value]) -> Op:
    """At the insertion point, with only its terminator."""
    sizes = ir.DenseI32ArrayAttr.get([0, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0])
    launch = ir.Operation.create("gpu.launch", [], [*grid, *block], {"operandSegmentSizes": sizes}, regions=1)
    with ir.InsertionPoint(b.add_block(launch, 0, [b.index()] * _LAUNCH_ARGUMENTS)):
        b.create("gpu.terminator")
    return launch


def grid_size(count: Value, most: int) -> Value:
    """A launch of no blocks is an error, where a loop of no iterations is none."""
    if (fixed := b.constant_of(count)) is not None:
        return b.constant(min(max(fixed, 1), most), b.index())
    return b.arith("minui", b.arith("maxui", count, 1), most)


def is_constant_global(value: Value, top: Op) -> bool:
    op = b.producer(value)
    if op is None or op.name != "memref.get_global":
        return False
    declaration = member(top, ops.attribute(op, "name"))
    return declaration is not None and "constant" in declaration.attributes


def make_self_contained(holder: Op) -> None:
    """Copies constants, tables and views into an op's region, so that a kernel knows them and takes whole buffers."""
    top = ops.enclosing(holder, "builtin.module")
    while wanted := [op for op in map(b.producer, captured(holder)) if op is not None and _is_worth_copying(op, top)]:
        for original in wanted:
            copy = ops.result(original.clone(ip=ir.InsertionPoint.at_block_begin(ops.body(holder))).operation)
            for use in list(ops.result(original).uses):
                if use.owner.operation != holder and ops.is_inside(use.owner.operation, holder):
                    use.owner.operation.operands[use.operand_number] = copy


def captured(holder: Op) -> list[Value]:
    """What its regions use from outside."""

    def is_used_inside(value: Value) -> bool:
        users = (use.owner.operation for use in value.uses)
        return any(user != holder and ops.is_inside(user, holder) for user in users)

    return list(filter(is_used_inside, b.taken_from_outside(holder)))


def _is_worth_copying(op: Op, top: Op) -> bool:
    if len(ops.results(op)) != 1:
        return False
    if _effects.is_in(op, "memory.views"):
        # A reshape reads its shape from memory, and only the host can read an unranked memref.
        return op.name != "memref.reshape" and isinstance(ops.operands(op)[0].type, ir.MemRefType)
    return op.name in ("arith.constant", "ub.poison") or is_constant_global(ops.result(op), top)
