"""Splits math on vectors into scalars, which is all that the device library takes."""

import functools
from collections.abc import Sequence

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op


class ScalarMath(Rewrite, frozen=True):
    # Names or globs of the ops to split.
    patterns: tuple[str, ...] = msgspec.field(name="ops")
    # Names of the ops among them that stay whole.
    exceptions: tuple[str, ...] = msgspec.field(name="except", default=())
    # If given, an op is split only where its first operand has one of these element types.
    element_types: tuple[str, ...] | None = msgspec.field(name="from", default=None)

    def triggers(self) -> Sequence[str]:
        return self.patterns

    def apply(self, module: Op) -> None:
        present = {op.name for op in ops.walk(module)}
        names = ops.matching(present, self.patterns) - set(self.exceptions)
        for op in ops.find(module, *names):
            if not self._has_wanted_type(op):
                continue
            if op.name == "math.sincos":
                _split(op, ["math.sin", "math.cos"])
            elif isinstance(ops.results(op)[0].type, ir.VectorType):
                _split(op, [op.name])

    def _has_wanted_type(self, op: Op) -> bool:
        if self.element_types is None:
            return True
        return str(b.element_type(ops.operands(op)[0].type)) in self.element_types


def _split(op: Op, names: list[str]) -> None:
    """`names` has, for each result, the scalar op that computes it."""
    kind = ops.results(op)[0].type
    values = []
    with b.before(op):
        for name in names:
            scalar = functools.partial(b.value, name, b.element_type(kind), **ops.attributes(op))
            values.append(b.per_element(scalar, ops.operands(op), kind))
    b.replace(op, *values)
