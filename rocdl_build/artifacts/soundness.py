"""Compares a code object with what was asked for."""

from collections.abc import Iterator, Mapping, Sequence

import msgspec

from rocdl_build.artifacts.code_object import CodeObject, KernelInfo
from rocdl_build.errors import Diagnostic


class Request(msgspec.Struct, frozen=True):
    chip: str
    switches: dict[str, str]
    wave_size: int
    lds_bytes: int
    kernels: tuple[str, ...]
    # 0 when the pipeline has no `abi` option.
    abi: int


def _error(message: str, symbol: str = "") -> Diagnostic:
    return Diagnostic("error", message, f"@{symbol}" if symbol else "")


def find_faults(found: CodeObject, request: Request) -> Iterator[Diagnostic]:
    if not found.is_loadable:
        yield _error("the result is not a shared object for the HSA runtime; check `triple`")
        return
    if (found.chip, found.switches) != (request.chip, request.switches):
        yield _error(f"the code object is for {found.target}, which is not what was asked for")
    if request.abi and found.abi != request.abi:
        yield _error(f"the code object has ABI {found.abi}, and {request.abi} was asked for")
    for name in found.undefined:
        yield _error(f"the code object needs the undefined symbol '{name}', so it cannot be loaded", name)
    names = sorted(kernel.name for kernel in found.kernels)
    if not names == list(found.descriptors) == sorted(request.kernels):
        yield _error(f"the code object has the kernels {names}, and the source has {sorted(request.kernels)}")
    for kernel in found.kernels:
        if kernel.wave_size != request.wave_size:
            message = f"kernel '{kernel.name}' is wave{kernel.wave_size}, and wave{request.wave_size} was asked for"
            yield _error(message, kernel.name)
        if not kernel.code_size:
            cause = "LLVM found undefined behaviour on every path, such as a call with another calling convention"
            yield _error(f"kernel '{kernel.name}' has no code: {cause}", kernel.name)
        if kernel.lds > request.lds_bytes:
            message = f"kernel '{kernel.name}' needs {kernel.lds} bytes of LDS; the chip has {request.lds_bytes}"
            yield _error(message, kernel.name)


def find_ignored_caps(kernels: Sequence[KernelInfo], caps: Mapping[str, int]) -> Iterator[Diagnostic]:
    for kernel in kernels:
        if kernel.name in caps and (kernel.occupancy or 0) > caps[kernel.name]:
            found = f"kernel '{kernel.name}' has {kernel.occupancy} waves per SIMD, over its amdgpu-waves-per-eu"
            cause = "LLVM ignores a range that is empty, or whose least cannot hold the kernel's largest block"
            yield Diagnostic("warning", f"{found}; {cause}", f"@{kernel.name}")


_UNITS = {"vgprs": "VGPRs", "spills": "spilled registers", "scratch": "bytes of scratch", "lds": "bytes of LDS"}
_LIMITS: dict[str | None, str] = {
    "vgprs": "its VGPRs",
    "sgprs": "its SGPRs",
    "lds": "its LDS",
    "block": "its block size",
    "chip": "the chip",
}


def check_budget(kernels: Sequence[KernelInfo], budget: Mapping[str, int]) -> Iterator[Diagnostic]:
    for kernel in kernels:
        for key, cap in budget.items():
            if key in _UNITS and (used := getattr(kernel, key)) > cap:
                yield _error(f"kernel '{kernel.name}' has {used} {_UNITS[key]}; the budget is {cap}", kernel.name)
        if kernel.occupancy is not None and kernel.occupancy < (floor := budget.get("occupancy", 0)):
            found = f"an occupancy of {kernel.occupancy} waves per SIMD, limited by {_LIMITS[kernel.occupancy_limit]}"
            yield _error(f"kernel '{kernel.name}' has {found}; the budget asks for {floor}", kernel.name)
        if kernel.spills and "spills" not in budget:
            message = f"kernel '{kernel.name}' spills {kernel.spills} registers; budget.spills allows or forbids it"
            yield Diagnostic("warning", message, f"@{kernel.name}")


def find_unseen_spills(
    kernels: Sequence[KernelInfo], helpers: Sequence[str], budget: Mapping[str, int]
) -> Iterator[Diagnostic]:
    """A code object counts the spills of a kernel's own body alone, and the scratch of all that it calls."""
    if helpers and "spills" in budget and "scratch" not in budget:
        for kernel in kernels:
            if kernel.scratch and not kernel.spills:
                unseen = f"budget.spills does not see into '{helpers[0]}', which is not inlined"
                message = (
                    f"kernel '{kernel.name}' has {kernel.scratch} bytes of scratch, and {unseen}; set budget.scratch"
                )
                yield Diagnostic("warning", message, f"@{kernel.name}")


def stack_finding(kernel: KernelInfo, cause: str, budget: Mapping[str, int]) -> Diagnostic:
    """For a kernel with an unbounded stack, which no scratch budget can hold."""
    message = f"kernel '{kernel.name}' has an unbounded stack, because of {cause}"
    if "scratch" in budget:
        return _error(f"{message}; the scratch budget is {budget['scratch']} bytes", kernel.name)
    advice = "it overflows beyond HIP's hipLimitStackSize, 1,024 bytes for each thread by default"
    return Diagnostic("warning", f"{message}; {advice}", f"@{kernel.name}")
