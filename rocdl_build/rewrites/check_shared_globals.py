"""Outlining gives each launch a copy of the globals that it names. Refuses one whose copies would drift apart."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from rocdl_build.rewrites import _flow as flow
from rocdl_build.rewrites._launch import host_code, memory_space
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op

_GLOBALS = ("memref.global", "llvm.mlir.global")
# Each with the attribute that names its global.
_ADDRESSES = {"memref.get_global": "name", "llvm.mlir.addressof": "global_name"}


class CheckSharedGlobals(Rewrite, frozen=True):
    keeps_ops = True

    # The memory spaces in which nothing outlives a launch.
    on_chip: tuple[str, ...]

    def triggers(self) -> Sequence[str]:
        return tuple(_ADDRESSES)

    def apply(self, top: Op) -> None:
        modules = ops.children(top, "gpu.module")
        for original in ops.children(top):
            if original.name not in _GLOBALS or "constant" in original.attributes or _space(original) in self.on_chip:
                continue
            holders = [module for module in modules if _has_copy(module, original)]
            if holders:
                parts = [*([module] for module in holders), _run_by_host(top, modules)]
                _check(ops.symbol(original), parts)


def _space(op: Op) -> str:
    if op.name == "memref.global":
        return memory_space(ops.attribute(op, "type"))
    return str(ops.integer_attribute(op, "addr_space", 0))


def _has_copy(module: Op, original: Op) -> bool:
    """The location tells a copy from a namesake."""
    name = ops.symbol(original)
    return any(ops.symbol(op) == name and op.location == original.location for op in ops.children(module))


def _run_by_host(top: Op, modules: Sequence[Op]) -> list[Op]:
    """Leaves out the helpers that only kernels call."""
    helpers = {ops.symbol(op): op for op in host_code(top) if any(_has_copy(module, op) for module in modules)}
    found = [op for op in host_code(top) if ops.symbol(op) not in helpers]
    for function in found:
        named = [each for op in ops.walk(function) for each in ops.attributes(op).values()]
        names = [each.value for each in named if isinstance(each, ir.FlatSymbolRefAttr)]
        found += [helpers.pop(name) for name in dict.fromkeys(names) if name in helpers]
    return found


def _check(name: str, parts: Sequence[Sequence[Op]]) -> None:
    """Each part has a copy of its own. The host's is last."""
    uses = [_uses(name, part) for part in parts]
    for writer, reader in itertools.permutations(range(len(parts)), 2):
        writes = [op for op, access in uses[writer] if access.writes]
        reads = [op for op, access in uses[reader] if access.reads]
        if writes and reads:
            host = len(parts) - 1
            if host not in (writer, reader):
                cause = "one launch writes it and another reads it"
            else:
                cause = (
                    "the host writes it and a launch reads it" if writer == host else "a launch writes it for the host"
                )
            blamed = reads[0] if writer == host else writes[0]
            raise Refusal(
                blamed,
                f"{blamed.name} in a launch gets a separate copy of @{name}, but {cause}; "
                "pass in a buffer from gpu.alloc, or get the global outside the launch and gpu.host_register it",
            )


def _uses(name: str, part: Sequence[Op]) -> list[tuple[Op, flow.Access]]:
    addresses = [op for member in part for op in ops.find(member, *_ADDRESSES)]
    own = [op for op in addresses if ops.attribute(op, _ADDRESSES[op.name]) == name]
    return [(op, access) for op in own for access in flow.accesses(ops.result(op), into_kernels=True)]
