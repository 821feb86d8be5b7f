"""The parts of a gpu.launch_func."""

from __future__ import annotations

import itertools

import msgspec

from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

# Among the op's groups of operands, which start with the tokens that it waits for.
GRID, BLOCK, CLUSTER, LDS, ARGUMENTS = slice(1, 4), slice(4, 7), slice(7, 10), slice(10, 11), slice(11, 12)


class Launch(msgspec.Struct, frozen=True):
    op: Op

    def positions(self, groups: slice) -> range:
        starts = [0, *itertools.accumulate(ops.integer_array(self.op, "operandSegmentSizes"))]
        return range(starts[groups.start], starts[groups.stop])

    def operands(self, groups: slice) -> list[Value]:
        return [self.op.operands[position] for position in self.positions(groups)]

    @property
    def names(self) -> tuple[str, str]:
        """Of the gpu module and of the kernel."""
        module, *_, kernel = ir.SymbolRefAttr(self.op.attributes["kernel"]).value
        return module, kernel

    def kernel(self, top: Op) -> Op | None:
        """None if the source has it only as a gpu.binary."""
        module_name, kernel_name = self.names
        module = member(top, module_name)
        return member(module, kernel_name) if module is not None else None

    def used_arguments(self, top: Op) -> list[tuple[int, Value]]:
        """The host's values, with their numbers, less those that the kernel is known to ignore."""
        arguments = list(enumerate(self.operands(ARGUMENTS)))
        kernel = self.kernel(top)
        if kernel is None or kernel.name != "gpu.func":
            return arguments
        return [(number, value) for number, value in arguments if list(ops.body(kernel).arguments[number].uses)]


def launches(top: Op) -> list[Launch]:
    return [Launch(op) for part in host_code(top) for op in ops.find(part, "gpu.launch_func")]


def host_code(top: Op) -> list[Op]:
    return [child for child in ops.children(top) if child.name not in ("gpu.module", "gpu.binary")]


def member(holder: Op, name: str) -> Op | None:
    return next((child for child in ops.children(holder) if ops.symbol(child) == name), None)


def memory_space(kind: ops.Type) -> str:
    """As a type spells it: "3" or "#gpu.address_space<workgroup>". It is "" for the default, and for other types."""
    if not isinstance(kind, ir.MemRefType | ir.UnrankedMemRefType) or kind.memory_space is None:
        return ""
    return str(kind.memory_space).partition(" : ")[0]
