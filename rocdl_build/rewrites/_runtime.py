"""Builds calls to MLIR's ROCm runtime, at the current insertion point."""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._launch import member
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Type, Value


def pointer() -> Type:
    return ir.Type.parse("!llvm.ptr")


def token() -> Type:
    return ir.Type.parse("!gpu.async.token")


def cast(source: Value, kind: Type) -> Value:
    """Between types that become the same in the LLVM dialect, such as a token and its stream."""
    return source if source.type == kind else b.value("builtin.unrealized_conversion_cast", kind, source)


def call(top: Op, name: str, *arguments: Value) -> None:
    _call(top, name, arguments, [])


def new_handle(top: Op, name: str) -> Value:
    return cast(ops.result(_call(top, name, [], [pointer()])), pointer())


def _call(top: Op, name: str, arguments: Sequence[Value], results: Sequence[Type]) -> Op:
    callee, declared = ir.FlatSymbolRefAttr.get(name), member(top, name)
    if declared is not None and declared.name == "func.func":
        kind = ir.FunctionType(ops.attribute(declared, "function_type"))
        return b.create("func.call", kind.results, list(map(cast, arguments, kind.inputs)), callee=callee)
    if declared is None:
        parameters = ", ".join(str(argument.type) for argument in arguments)
        signature = ir.Type.parse(f"!llvm.func<{results[0] if results else 'void'} ({parameters})>")
        attributes = {"sym_name": ir.StringAttr.get(name), "function_type": ir.TypeAttr.get(signature)}
        ir.Operation.create("llvm.func", attributes=attributes, regions=1, ip=ir.InsertionPoint(ops.body(top)))
    return b.create(
        "llvm.call",
        results,
        arguments,
        callee=callee,
        operandSegmentSizes=ir.DenseI32ArrayAttr.get([len(arguments), 0]),
        op_bundle_sizes=ir.DenseI32ArrayAttr.get([]),
    )
