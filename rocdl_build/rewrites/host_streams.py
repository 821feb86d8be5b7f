"""Gives each host-side gpu op the one stream that MLIR's runtime calls need, without reordering anything."""

from collections.abc import Sequence

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Type, Value


class HostStreams(Rewrite, frozen=True):
    op_names: tuple[str, ...] = msgspec.field(name="ops")

    def triggers(self) -> Sequence[str]:
        return self.op_names

    def apply(self, top: Op) -> None:
        token = ir.Type.parse("!gpu.async.token")
        for op in ops.find(top, *self.op_names):
            waits_for = [operand for operand in ops.operands(op) if operand.type == token]
            is_async = any(result.type == token for result in ops.results(op))
            if _lowers_as_it_is(op, waits_for, is_async):
                continue
            kinds = [result.type for result in ops.results(op)]
            with b.before(op):
                stream = b.value("gpu.wait", token, *waits_for)
                operands = [stream, *ops.operands(op)[len(waits_for) :]]
                if is_async:
                    results = _copy_on_one_stream(op, kinds, operands)
                else:
                    *results, done = _copy_on_one_stream(op, [*kinds, token], operands)
                    b.create("gpu.wait", [], [done])
            b.replace(op, *results)


def _lowers_as_it_is(op: Op, waits_for: list[Value], is_async: bool) -> bool:
    if is_async:
        return len(waits_for) == 1
    return not waits_for and (op.name == "gpu.launch_func" or "hostShared" in op.attributes)


def _copy_on_one_stream(op: Op, kinds: list[Type], operands: list[Value]) -> list[Value]:
    attributes = ops.attributes(op)
    if "operandSegmentSizes" in attributes:
        sizes = ops.integer_array(op, "operandSegmentSizes")
        attributes["operandSegmentSizes"] = ir.DenseI32ArrayAttr.get([1, *sizes[1:]])
    return ops.results(b.create(op.name, kinds, operands, **attributes))
