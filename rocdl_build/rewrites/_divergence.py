"""Lifts a block-wide op out of the branches that only some threads take, since it needs barriers."""

from collections.abc import Iterable
from typing import Any

from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Value

_SAME_FOR_BLOCK = {"gpu.block_id", "gpu.block_dim", "gpu.grid_dim", "gpu.num_subgroups", "gpu.subgroup_size"}
_SAME_FOR_SAME_OPERANDS = ("arith.", "math.", "index.", "affine.", "vector.", "memref.", "ub.")
_OWN_TO_THREAD = ("memref.alloc", "memref.atomic", "memref.generic_atomic")
# Stands for the op while it moves: takes the value and whether this thread takes part.
STAND_IN = "builtin.unrealized_conversion_cast"


def _inputs(value: Value) -> list[Value] | None:
    """The values that decide this one, or None if it can differ between threads regardless."""
    op = b.producer(value)
    if op is None:
        block, op = value.owner, value.owner.owner.operation
        if ops.is_kernel(op) and block == ops.body(op):
            # Past the arguments come the attributions, and a private one is each thread's own.
            return [] if value.arg_number < len(ops.attribute(op, "function_type").inputs) else None
        if op.name == "scf.for" and value == block.arguments[0]:
            return list(op.operands)[:3]
    elif op.name in _SAME_FOR_BLOCK or op.name in ("gpu.all_reduce", STAND_IN):
        return []
    elif op.name.startswith(_SAME_FOR_SAME_OPERANDS) and not op.name.startswith(_OWN_TO_THREAD):
        return list(op.operands)
    if op.name not in ("scf.for", "scf.if", "scf.while"):
        return None
    ends = [child for child in ops.children(op) if child.name in ("scf.yield", "scf.condition")]
    return [*op.operands, *(operand for end in ends for operand in end.operands)]


def is_uniform(*values: Value) -> bool:
    seen, waiting = set(), list(values)
    while waiting:
        if (value := waiting.pop()) not in seen:
            seen.add(value)
            if (inputs := _inputs(value)) is None:
                return False
            waiting += inputs
    return True


def _reachable(start: Iterable[Any], without: Any = None) -> list[Any]:
    found = [block for block in start if block != without]
    for block in found:
        found += [after for after in block.successors if after != without and after not in found]
    return found


def _is_passed_once(block: Any) -> bool:
    """Whether every way through the region goes through `block`, and none comes back to it."""
    avoids = any(not len(other.successors) for other in _reachable([block.region.blocks[0]], without=block))
    return not avoids and block not in _reachable(block.successors)


def _diverges(op: Op) -> bool:
    """Whether the op that holds `op` can run it for some of its threads and not for others."""
    parent = op.parent
    if len(op.block.region.blocks) > 1 and not _is_passed_once(op.block):
        jumps = [op for op in ops.children(parent) if len(op.successors) > 1]
        return not is_uniform(*(jump.operands[0] for jump in jumps))
    if parent.name == "scf.while":
        return not is_uniform(ops.children(parent, "scf.condition")[0].operands[0])
    deciding = {"scf.if": 1, "scf.index_switch": 1, "scf.for": 3}.get(parent.name, 0)
    return not is_uniform(*list(parent.operands)[:deciding])


def lift(stand_in: Op) -> None:
    """Afterwards every thread of the block reaches `stand_in`."""
    while True:
        chain = [stand_in]
        while chain[-1].parent.parent.name != "gpu.module":
            chain.append(chain[-1].parent)
        if not any(map(_diverges, chain)):
            return
        if stand_in.parent.name != "scf.if":
            raise Refusal(
                stand_in,
                "gpu.all_reduce needs barriers, and threads may differ in how often they get here; "
                "move it out of the loop, or mark it `uniform` if they all agree",
            )
        _split(stand_in.parent, stand_in)


def _split(branch: Op, stand_in: Op) -> None:
    """if c { A; op; B } else { C } becomes if c { A }; op where c; if c { B } else { C }."""
    block = stand_in.block
    members = [op.operation for op in block.operations]
    earlier = members[: members.index(stand_in)]
    values = [result for op in earlier for result in op.results]
    with b.before(branch):
        taken = branch.operands[0]
        if block != ops.body(branch):
            taken = b.arith("xori", taken, 1)

        def first_part() -> b.Values:
            for op in earlier:
                ir.InsertionPoint.current.insert(op.detach_from_parent())
            return values

        def skipped() -> b.Values:
            return [b.constant(0, v.type) if v.type == b.integer(1) else b.poison(v.type) for v in values]

        results = b.branch(taken, [value.type for value in values], first_part, skipped)
        inside = set(ops.walk(results[0].owner.operation)) if results else set()
        for old, new in zip(values, results, strict=True):
            for use in list(old.uses):
                if use.owner.operation not in inside:
                    use.owner.operands[use.operand_number] = new
        stand_in.operands[1] = b.select(taken, stand_in.operands[1], b.constant(0, taken.type))
    stand_in.move_before(branch)
