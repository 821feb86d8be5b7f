"""Splits arithmetic on vectors of integers such as i4 and i48 into scalars, as the back end would if it did not abort."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._bits import Bits
from rocdl_build.rewrites._float_ops import MOVES
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites._storage import is_odd
from rocdl_build.runtime.program import SAME_REGISTER
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Type, Value

_BUILDERS = ("vector.from_elements", "vector.insert")


class OddVectors(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("arith.*", *_BUILDERS)

    def apply(self, module: Op) -> None:
        for op in ops.walk(module):
            if op.name in _BUILDERS:
                _hide_elements(op)
            elif op.name.startswith("arith.") and op.name not in MOVES:
                _split(op)


def _is_odd_vector(kind: Type, least_bits: int = 2) -> bool:
    """Vectors of i1 are masks, which LLVM handles well unless they come from a truncation."""
    return isinstance(kind, ir.VectorType) and is_odd(kind) and b.bit_width(kind.element_type) >= least_bits


def _split(op: Op) -> None:
    least_bits = 1 if op.name == "arith.trunci" else 2
    if any(_is_odd_vector(each.type, least_bits) for each in ops.operands(op) + ops.results(op)):
        with b.before(op):
            b.replace(op, *(_by_elements(op, number) for number in range(len(ops.results(op)))))


def _by_elements(op: Op, number: int) -> Value:
    """One of its results."""
    kinds = [b.element_type(each.type) for each in ops.results(op)]

    def scalar(*operands: Value) -> Value:
        # Only elements of over 32 bits are in danger on their way out of a vector.
        operands = tuple(_hidden(each) if b.bit_width(each.type, default=0) > 32 else each for each in operands)
        result = ops.results(b.create(op.name, kinds, operands, **ops.attributes(op)))[number]
        return result if op.name == "arith.cmpi" else _hidden(result)

    return b.per_element(scalar, ops.operands(op), ops.results(op)[number].type)


def _hide_elements(op: Op) -> None:
    if _is_odd_vector(ops.result(op).type):
        with b.before(op):
            for number, operand in enumerate(ops.operands(op)):
                if not isinstance(operand.type, ir.VectorType):
                    op.operands[number] = _hidden(operand)


def _hidden(scalar: Value) -> Value:
    """Passed through assembly that has no instruction. Without that, LLVM would join the scalars into a vector again."""
    bits = b.bit_width(scalar.type, default=64)
    if not (bits < 8 or 32 < bits < 64):
        return scalar
    word = Bits.of(scalar).resized(32 if bits < 8 else 64).value
    texts = {"asm_string": ir.StringAttr.get(""), "constraints": ir.StringAttr.get(SAME_REGISTER)}
    return Bits(b.value("llvm.inline_asm", word.type, word, **texts)).as_type(scalar.type)
