"""Drops the C wrappers that upstream gives every device function, so that `@f` links against `f`."""

from __future__ import annotations

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op

_PREFIX = "_mlir_ciface_"


class PlainSymbols(Rewrite, frozen=True):
    def apply(self, module: Op) -> None:
        functions = {ops.symbol(op): op for op in ops.children(module, "llvm.func")}
        for name, wrapper in functions.items():
            plain_name = name.removeprefix(_PREFIX)
            if plain_name == name or plain_name not in functions:
                continue
            if not ops.has_body(wrapper):
                # An outside function: upstream has given it a body that calls the wrapper.
                _make_declaration(functions[plain_name], linkage=ops.attributes(wrapper)["linkage"])
            wrapper.erase()


def _make_declaration(function: Op, linkage: ir.Attribute) -> None:
    with b.before(function):
        ir.Operation.create(function.name, attributes=ops.attributes(function) | {"linkage": linkage}, regions=1)
    function.erase()
