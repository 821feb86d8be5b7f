"""Integer ops whose lowerings are wrong for `index`, for one bit, or for over 64 bits."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._bits import Bits, cast, shaped_like
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.ops import Op, Type

_HOST_INDEX_BITS = 64
_DIVISIONS = ("arith.*div[su]i", "arith.rem[su]i")


class IntegerWidths(Rewrite, frozen=True):
    # Of `index` in a gpu module.
    index_bitwidth: int
    # Globs of the ops that are done on an integer of that width, in place of an index.
    sized: tuple[str, ...]

    def triggers(self) -> Sequence[str]:
        return (*self.sized, *_DIVISIONS)

    def apply(self, top: Op) -> None:
        names = ops.matching((op.name for op in ops.walk(top)), self.triggers())
        divisions = ops.matching(names, _DIVISIONS)
        for op in ops.find(top, *names):
            element = b.element_type(ops.operands(op)[0].type)
            if op.name in divisions:
                if element == b.integer(1):
                    _divide_bit(op)
                elif op.name == "arith.floordivsi" and b.bit_width(element, default=0) > 64:
                    _divide_down(op)
            elif element == b.index():
                is_on_device = ops.enclosing(op, "gpu.module", "builtin.module").name == "gpu.module"
                _do_on(op, b.integer(self.index_bitwidth if is_on_device else _HOST_INDEX_BITS))


def _do_on(op: Op, integer: Type) -> None:
    def sized(kind: Type) -> Type:
        return shaped_like(kind, integer) if b.element_type(kind) == b.index() else kind

    with b.before(op):
        operands = [cast("arith.index_cast", each, integer) for each in ops.operands(op)]
        kinds = [each.type for each in ops.results(op)]
        results = ops.results(b.create(op.name, list(map(sized, kinds)), operands, **ops.attributes(op)))
        pairs = zip(results, kinds, strict=True)
        b.replace(op, *(new if new.type == kind else cast("arith.index_cast", new, b.index()) for new, kind in pairs))


def _divide_bit(op: Op) -> None:
    """The only divisor with a defined result is the set bit, which leaves the dividend and no remainder."""
    dividend = Bits(ops.operands(op)[0])
    with b.before(op):
        b.replace(op, dividend.like(0).value if op.name.startswith("arith.rem") else dividend.value)


def _divide_down(op: Op) -> None:
    left, right = map(Bits, ops.operands(op))
    with b.before(op):
        quotient = left.apply("divsi", right)
        is_too_high = (quotient * right).test("ne", left) & (left ^ right).test("slt", 0)
        b.replace(op, quotient.unless(is_too_high, quotient - 1).value)
