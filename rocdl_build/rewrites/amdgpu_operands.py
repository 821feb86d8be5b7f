"""Respells the operands and attributes of amdgpu ops that upstream drops or misreads."""

from collections.abc import Callable, Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op


def _flag_unsigned_types(op: Op) -> None:
    """ui8 would be read as signed."""
    for operand, flag in zip(ops.operands(op), ("unsignedA", "unsignedB"), strict=False):
        element = b.element_type(operand.type)
        if isinstance(element, ir.IntegerType) and element.is_unsigned:
            op.attributes[flag] = ir.UnitAttr.get()


def _select_the_only_scale(op: Op) -> None:
    """A scalar scale would be padded with zeros, and the index would select one of those."""
    for scale, index in zip(ops.operands(op)[-2:], ("scalesIdxA", "scalesIdxB"), strict=True):
        if not isinstance(scale.type, ir.VectorType):
            op.attributes[index] = b.number(0, 32)


def _add_negative_offset(op: Op) -> None:
    """It would be left out, so it goes into the index whose stride is 1."""
    offset = ops.integer_attribute(op, "indexOffset", default=0)
    if offset >= 0:
        return
    operands = ops.operands(op)
    position = next(number for number, operand in enumerate(operands) if isinstance(operand.type, ir.MemRefType))
    strides, _ = ir.MemRefType(operands[position].type).get_strides_and_offset()
    if 1 not in strides:
        raise Refusal(op, f"{op.name} takes a negative indexOffset only with a stride of 1; add it to an index")
    position += 1 + strides.index(1)
    op.operands[position] = b.arith("addi", operands[position], offset)
    del op.attributes["indexOffset"]


_REPAIRS: dict[str, Callable[[Op], None]] = {
    "amdgpu.wmma": _flag_unsigned_types,
    "amdgpu.scaled_mfma": _select_the_only_scale,
    "amdgpu.raw_buffer_*": _add_negative_offset,
}


class AmdgpuOperands(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return list(_REPAIRS)

    def apply(self, module: Op) -> None:
        names = {op.name for op in ops.walk(module)}
        for pattern, repair in _REPAIRS.items():
            for op in ops.find(module, *ops.matching(names, [pattern])):
                with b.before(op):
                    repair(op)
