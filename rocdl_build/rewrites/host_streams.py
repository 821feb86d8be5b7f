"""Gives each host-side gpu op the one stream that MLIR's runtime calls need, without reordering anything."""

from typing import Any

from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op


def rewrite(top: Op, options: dict[str, Any]) -> None:
    token = ir.Type.parse("!gpu.async.token")
    for op in ops.find(top, *options["ops"]):
        waits_for = [operand for operand in op.operands if operand.type == token]
        is_async = any(result.type == token for result in op.results)
        if (is_async and len(waits_for) == 1) or (not is_async and _lowers_as_it_is(op, waits_for)):
            continue
        with b.before(op):
            operands = [b.value("gpu.wait", token, *waits_for), *list(op.operands)[len(waits_for) :]]
            attributes = dict(op.attributes.items())
            if "operandSegmentSizes" in attributes:
                sizes = list(attributes["operandSegmentSizes"])
                attributes["operandSegmentSizes"] = ir.DenseI32ArrayAttr.get([1, *sizes[1:]])
            kinds = [result.type for result in op.results] + ([] if is_async else [token])
            results = list(b.create(op.name, kinds, operands, **attributes).results)
            if not is_async:
                b.create("gpu.wait", [], [results.pop()])
        b.replace(op, *results)


def _lowers_as_it_is(op: Op, waits_for: list[ops.Value]) -> bool:
    return not waits_for and (op.name == "gpu.launch_func" or "hostShared" in op.attributes)
