"""Drops the C wrappers that upstream gives every device function, so that `@f` links against `f`."""

from typing import Any

from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir

_PREFIX = "_mlir_ciface_"


def rewrite(module: ops.Op, options: dict[str, Any]) -> None:
    functions = {ops.symbol(op): op for op in ops.children(module, "llvm.func")}
    for name, function in list(functions.items()):
        if not name.startswith(_PREFIX) or (inner := functions.get(name.removeprefix(_PREFIX))) is None:
            continue
        if not ops.has_body(function):
            # An outside function: upstream has given it a body that calls the wrapper.
            attributes = dict(inner.attributes.items()) | {"linkage": function.attributes["linkage"]}
            ir.Operation.create(
                inner.name, attributes=attributes, regions=1, loc=inner.location, ip=ir.InsertionPoint(inner)
            )
            inner.erase()
        function.erase()
