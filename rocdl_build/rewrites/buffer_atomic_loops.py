"""Buffer atomics that the chip lacks, as compare-and-swap loops."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._forms import SpeltType
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.spec.chip_ops import AtomicLoop, chips_named, table
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

_ARITHMETIC = {"amdgpu.raw_buffer_atomic_fadd": "addf", "amdgpu.raw_buffer_atomic_fmax": "maxnumf"}
_SEGMENTS = "operandSegmentSizes"


class BufferAtomicLoops(Rewrite, frozen=True):
    chip: str

    def _lacking(self) -> list[AtomicLoop]:
        return [entry for entry in table().atomic_loop if self.chip in chips_named(entry.chips)]

    def triggers(self) -> Sequence[str]:
        return list(_ARITHMETIC)

    def apply(self, module: Op) -> None:
        for entry in self._lacking():
            for op in ops.find(module, entry.op):
                result = ops.result(op)
                if str(result.type) in entry.types and (any(result.uses) or not entry.only_for_result):
                    with b.before(op):
                        b.replace(op, _loop(op))


def _loop(op: Op) -> Value:
    """Past the buffer's end the load and the swap both give zero, so the loop ends there too."""
    operand, *address = ops.operands(op)
    _, *address_segments = ops.integer_array(op, _SEGMENTS)

    def access(name: str, *values: Value) -> Value:
        segments = ir.DenseI32ArrayAttr.get([*(1 for _ in values), *address_segments])
        return b.value(name, operand.type, *values, *address, **(ops.attributes(op) | {_SEGMENTS: segments}))

    def attempt(_: Value, expected: Value) -> b.Values:
        found = access("amdgpu.raw_buffer_atomic_cmpswap", b.arith(_ARITHMETIC[op.name], expected, operand), expected)
        return b.compare("ne", _bits(found), _bits(expected)), found

    start = b.constant(1, b.integer(1)), access("amdgpu.raw_buffer_load")
    return b.while_loop(start, lambda has_failed, _: has_failed, attempt)[1]


def _bits(value: Value) -> Value:
    return b.value("llvm.bitcast", b.integer(SpeltType(value.type).bits), value)
