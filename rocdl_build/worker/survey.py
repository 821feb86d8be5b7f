"""What a build needs to know of a stage's result without parsing it."""

from typing import Any

from rocdl_build.worker import ops
from rocdl_build.worker.diagnostics import place_of_op


def survey(top: Any) -> dict[str, Any]:
    """The kernels of each gpu module, with their argument types, and whether more are still to be outlined."""
    modules, signatures = {}, {}
    launches = False
    for child in ops.children(top):
        if child.name != "gpu.module":
            launches = launches or bool(child.regions and ops.find(child, "gpu.launch"))
        elif kernels := [op for op in ops.children(child) if ops.is_kernel(op)]:
            modules[ops.symbol(child)] = [ops.symbol(op) for op in kernels]
            signatures[ops.symbol(child)] = {ops.symbol(op): _argument_types(op) for op in kernels}
    return {"modules": modules, "signatures": signatures, "launches": launches}


def _argument_types(function: Any) -> list[str]:
    return [str(kind) for kind in ops.attribute(function, "function_type").inputs]


def symbol_places(module: Any, everything: list[Any]) -> dict[str, tuple[str, int, int]]:
    """Where to point for each function: its definition or, if it has none, its first call."""
    functions = ops.children(module, "llvm.func")
    kernels = [op for op in functions if ops.is_kernel(op)]
    places = {ops.symbol(op): place_of_op(op) for op in functions}
    if declared := {ops.symbol(op) for op in functions if not ops.has_body(op)}:
        for op in reversed(everything):
            if op.name == "llvm.call" and (callee := ops.attribute(op, "callee")) in declared:
                places[callee] = place_of_op(op)
    return places | {"": place_of_op(kernels[0] if len(kernels) == 1 else module)}
