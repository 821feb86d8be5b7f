"""A gpu module, loaded: its code, its globals, and how its LDS is laid out."""

import functools
from collections.abc import Callable

import numpy as np

from rocdl_build.runtime import program
from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim import constants, values
from rocdl_build.runtime.sim.code import Code
from rocdl_build.runtime.sim.memory import ON_CHIP, Memory, Region, Storage
from rocdl_build.runtime.sim.types import LDS, parse_type, round_up
from rocdl_build.runtime.sim.values import Value

# So that the widest access is aligned in each block's copy.
_LDS_ALIGNMENT = 16
_FILLS: dict[str, Callable[[int], Array]] = {
    "llvm.mlir.undef": values.garbage_bytes,
    "llvm.mlir.poison": values.garbage_bytes,
    "llvm.mlir.zero": functools.partial(np.zeros, dtype=np.uint8),
}


class LoadedModule:
    def __init__(self, module: program.Module) -> None:
        self._module = module
        self.functions = {name: Code(function) for name, function in module.functions.items()}
        # They keep their values from one launch to the next, as on a GPU.
        self._contents: dict[str, Array] = {}

    def ops_of(self, kernel: str) -> list[program.Op]:
        """Of the kernel and all that it can call."""
        names, ops = [kernel], []
        for name in names:
            own = [op for block in self._module.functions[name].blocks for op in block.ops]
            callees = {str(op.attributes.get("callee")) for op in own} & self._module.functions.keys()
            names += sorted(callees - set(names))
            ops += own
        return ops

    def globals_of(self, kernel: str) -> dict[str, program.Global]:
        used = {op.attributes["global_name"] for op in self.ops_of(kernel) if op.name == "llvm.mlir.addressof"}
        return {name: each for name, each in self._module.globals.items() if name in used}

    def global_regions(self, kernel: str, evaluate: Callable[[Code], Value], checks: bool) -> dict[str, Region]:
        regions = {}
        for name, each in self.globals_of(kernel).items():
            if each.attributes.get("addr_space") == LDS:
                continue
            if name not in self._contents:
                self._contents[name] = _padded(_initial_bytes(each, evaluate), parse_type(each.type).stride)
            data, is_writable = self._contents[name], "constant" not in each.attributes
            storage = Storage(data, is_watched=checks and is_writable)
            regions[name] = Region(f"@{name}", storage, data.ctypes.data, 0, len(data), is_writable=is_writable)
        return regions


def _padded(data: Array, size: int) -> Array:
    """LLVM gives a global its type's padding too: an i24 has 4 bytes."""
    return np.pad(data, (0, size - len(data))) if len(data) < size else data


def _initial_bytes(each: program.Global, evaluate: Callable[[Code], Value]) -> Array:
    kind = parse_type(each.type)
    if each.string is not None:
        return np.frombuffer(each.string, np.uint8).copy()
    if each.constant is not None:
        return constants.constant_bytes(each.constant, kind)
    if each.initializer is None:
        return values.garbage_bytes(kind.size)
    first, *rest = each.initializer.blocks[0].ops
    if len(rest) == 1 and first.name in _FILLS:
        return _FILLS[first.name](kind.size)  # as a tuple of values, a large array would be slow
    return values.to_bytes(evaluate(Code(each.initializer)), kind).flatten()


class LdsLayout:
    """The static buffers, one after another, and then the dynamic LDS, which every global of no size stands for."""

    def __init__(self, symbols: dict[str, program.Global], dynamic: int) -> None:
        in_lds = {name: each for name, each in symbols.items() if each.attributes.get("addr_space") == LDS}
        sizes = {name: parse_type(each.type).stride for name, each in in_lds.items()}
        self._places: dict[str, tuple[str, int, int]] = {}
        end = 0
        for name in filter(sizes.__getitem__, in_lds):
            alignment = in_lds[name].attributes.get("alignment", 1)
            assert isinstance(alignment, int)
            start = round_up(end, max(alignment, _LDS_ALIGNMENT))
            # A name that the lowering made up would mean nothing to the user.
            label = "an LDS buffer" if name.startswith("__") else f"the LDS buffer @{name}"
            self._places[name], end = (label, start, sizes[name]), start + sizes[name]
        end = round_up(end, _LDS_ALIGNMENT)
        self._places |= {name: ("the dynamic LDS", end, dynamic) for name in in_lds if not sizes[name]}
        self._used = end + dynamic
        self.size = round_up(self._used, _LDS_ALIGNMENT)

    def reserve(self, memory: Memory, blocks: int, checks: bool) -> None:
        memory.lds_bytes = self._used
        storage = Storage(values.garbage_bytes(self.size * blocks), is_watched=checks, is_lds=True)
        for name, (label, start, size) in self._places.items():
            memory.symbols[name] = memory.add(Region(label, storage, ON_CHIP + start, start, size, LDS, self.size))
