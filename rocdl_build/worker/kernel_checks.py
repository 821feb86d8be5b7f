"""Checks that each kernel reaches a code object under its own name, whichever pipeline ran."""

import collections
import re
from collections.abc import Mapping, Sequence

from rocdl_build.protocol import Signatures
from rocdl_build.spec import shipped
from rocdl_build.worker import ops
from rocdl_build.worker.diagnostics import Log, Refusal, at_op
from rocdl_build.worker.ops import Op


def check_none_is_lost(top: Op, modules: Mapping[str, Signatures], expected: Sequence[str], log: Log) -> None:
    for op in ops.children(top):
        if ops.is_kernel(op) and ops.has_body(op):
            message = f"kernel '{ops.symbol(op)}' is outside of any gpu.module, so it is not built"
            raise Refusal(op, f"{message}; move it into one, or use the rocdl pipeline")
    if not modules and (launches := ops.find(top, "gpu.launch")):
        raise Refusal(launches[0], "gpu.launch was left unlowered: no step outlines it into a gpu.module")
    found = collections.Counter(name for kernels in modules.values() for name in kernels)
    if missing := sorted(collections.Counter(expected) - found):
        raise Refusal(top, f"the pipeline lost the kernel '{missing[0]}'")
    for binary in ops.children(top, "gpu.binary"):
        _check_binary(binary, top, log)
    if not modules:
        raise Refusal(top, "the source has no kernel: it needs a gpu.launch, or a `gpu.func ... kernel`")


def _chips(op: Op, attribute: str) -> set[str]:
    """Those of the AMD targets in an attribute. MLIR does not print its default."""
    targets = re.findall(r"#rocdl\.target\b(<[^>]*>)?", str(ops.attributes(op).get(attribute)))
    return {found[1] if (found := re.search(r'chip = "([^"]*)"', target)) else "gfx900" for target in targets}


def _check_binary(binary: Op, top: Op, log: Log) -> None:
    message = f"gpu.binary '{ops.symbol(binary)}' is compiled already"
    wanted = {chip for module in ops.children(top, "gpu.module") for chip in _chips(module, "targets")}
    if not wanted:
        raise Refusal(
            binary, f"{message}, and the source has no kernel to build; give the gpu.module that it came from"
        )
    if not wanted <= _chips(binary, "objects"):
        raise Refusal(binary, f"{message}, and not for this chip; give the gpu.module that it came from")
    log.add(at_op(binary, "warning", f"{message}: it stays in the host code unchecked, and gets no code object"))


def is_reserved(name: str, kernels: Sequence[str]) -> bool:
    """Whether the assembler or the linker takes a symbol of this name for something else."""
    is_descriptor = name.endswith(".kd") and name.removesuffix(".kd") in kernels
    return is_descriptor or re.fullmatch(shipped.mlir_facts()["symbols"]["reserved"], name, re.DOTALL) is not None


def check_for_back_end(module: Op) -> None:
    kernels = [op for op in ops.children(module) if ops.is_kernel(op)]
    names = [ops.symbol(op) for op in kernels]
    for op, name in zip(kernels, names, strict=True):
        if not ops.has_body(op):
            raise Refusal(op, f"kernel '{name}' has no body, so it is not built; define it, or drop its mark")
        if "rocdl.kernel" not in op.attributes and "amdgpu_kernel" not in str(op.attributes["CConv"]):
            raise Refusal(op, f"the back end would not build '{name}' as a kernel; mark it `rocdl.kernel`")
        if not re.fullmatch(shipped.mlir_facts()["symbols"]["kernel"], name):
            rule = "rename it, with ASCII letters, digits and `_`, and no digit first"
            raise Refusal(op, f"the assembler cannot take {name!r} as a kernel's name; {rule}")
        if name.startswith("llvm.") or is_reserved(name, names):
            raise Refusal(op, f"the assembler cannot take {name!r} as a kernel's name, since it is reserved; rename it")
