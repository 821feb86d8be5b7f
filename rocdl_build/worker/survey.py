"""What a build needs to know of a stage's result without parsing it."""

from collections.abc import Sequence

from rocdl_build.artifacts.manifest import FunctionType
from rocdl_build.protocol import Place, Signatures, Survey
from rocdl_build.spec import shipped
from rocdl_build.worker import intrinsics, ops, schedules
from rocdl_build.worker.argument_names import argument_origins
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import place_of_op
from rocdl_build.worker.ops import Op


def survey(top: Op, text: bytes) -> Survey:
    """`text` is `top`, printed."""
    modules: dict[str, Signatures] = {}
    by_name: dict[tuple[str, str], Op] = {}
    has_more_modules = bool(schedules.parts(top))
    for child in ops.children(top):
        if child.name != "gpu.module":
            has_more_modules = has_more_modules or ops.is_kernel(child) or ops.holds_launch(child)
        elif kernels := [op for op in ops.children(child) if ops.is_kernel(op)]:
            modules[ops.symbol(child)] = {ops.symbol(op): tuple(map(str, ops.argument_types(op))) for op in kernels}
            by_name |= {(ops.symbol(child), ops.symbol(op)): op for op in kernels}
    leaves_state = any(mark.encode() in text for mark in shipped.mlir_facts()["leaves-state"])
    on_host = [op for op in ops.children(top, "func.func") if not ops.is_kernel(op)]
    functions = {ops.symbol(op): _function_type(op) for op in on_host if ops.has_body(op)}
    has_portable_code = any(map(ops.holds_portable_code, on_host))
    return Survey(modules, functions, has_more_modules, leaves_state, has_portable_code, argument_origins(top, by_name))


def _function_type(function: Op) -> FunctionType:
    kind = ir.FunctionType(ops.attribute(function, "function_type"))
    return FunctionType(tuple(map(str, kind.inputs)), tuple(map(str, kind.results)))


def symbol_places(module: Op, everything: Sequence[Op]) -> dict[str, Place]:
    """Where to point for each global, intrinsic and function: a function's definition, or else its first call."""
    functions = ops.children(module, "llvm.func")
    places = {ops.symbol(op): place_of_op(op) for op in (*functions, *ops.children(module, "llvm.mlir.global"))}
    if declared := {ops.symbol(op) for op in functions if not ops.has_body(op)}:
        for op in reversed(everything):
            if op.name == "llvm.call" and (callee := ops.attribute(op, "callee")) in declared:
                places[callee] = place_of_op(op)
    return places | {key: place_of_op(op) for key, op in intrinsics.distinct(everything).items()}


def module_place(module: Op) -> Place:
    kernels = [op for op in ops.children(module) if ops.is_kernel(op)]
    return place_of_op(kernels[0] if len(kernels) == 1 else module)
