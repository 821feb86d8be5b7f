"""Applies the user's LLVM flags, and warns of back-end settings that do not act.

A flag cannot be unset: some act by having been given at all. So a module that has any is built in a fork of the worker,
which `leaves-state` in data/mlir.toml sees to.
"""

import fnmatch
import os
import re
from collections.abc import Mapping

from rocdl_build.errors import Diagnostic
from rocdl_build.protocol import LLVM_FLAGS, option_place
from rocdl_build.spec import shipped
from rocdl_build.worker import llvm_options, ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Log, llvm_output
from rocdl_build.worker.ops import Op


def apply_flags(module: Op, log: Log) -> None:
    log.drain_llvm_output()
    for word in _flags_of(module).split():
        if word != "-mllvm" and (reason := _apply(word)):
            log.add(Diagnostic("warning", f"'{word}' is not applied: {reason}", option_place(LLVM_FLAGS)))


def warn_of_idle_settings(module: Op, options: Mapping[str, str], log: Log) -> None:
    if (given := options.get("opts", "")) and given != _flags_of(module):
        message = f"'{given}' is not applied: MLIR ignores `opts` for ROCDL; use {LLVM_FLAGS} in the rocdl pipeline"
        log.add(Diagnostic("warning", message, option_place(LLVM_FLAGS)))
    if re.search(r"\bdaz\b", str(module.attributes["targets"])):
        for kernel in filter(ops.is_kernel, ops.children(module)):
            if "denormal_fpenv" not in kernel.attributes:
                message = "the target's `daz` does not change the kernel's mode; in rocdl, denormals = \"flush\" does"
                log.add(Diagnostic("warning", message, f"@{ops.symbol(kernel)}"))
    for function in ops.children(module, "llvm.func"):
        for name, instead in shipped.mlir_facts()["ignored-function-attributes"].items():
            if f'["{name}",' in str(ops.attributes(function).get("passthrough")):
                log.add(Diagnostic("warning", f"LLVM ignores '{name}'; use {instead}", f"@{ops.symbol(function)}"))


def refuse_misread_preloads(module: Op, log: Log) -> None:
    facts = shipped.mlir_facts()["preloading"]
    spellings = re.findall(rf"-{facts['flag']}=(?:(0[xX][0-9a-fA-F]+|0[bB][01]+|0o[0-7]+)|(\d+))", _flags_of(module))
    counts = [int(with_base, 0) if with_base else int(plain) for with_base, plain in spellings]
    for kernel in filter(ops.is_kernel, ops.children(module)):
        attributes = ops.attributes(kernel).get("arg_attrs")
        for number, kind in enumerate(ops.argument_types(kernel)):
            is_marked = attributes is not None and facts["attribute"] in ir.DictAttr(ir.ArrayAttr(attributes)[number])
            is_counted = any(number < count for count in counts)
            if (is_marked or is_counted) and re.search(facts["misread-type"], str(kind)):
                way_out = f"drop its `{facts['attribute']}`" if is_marked else f"lower -{facts['flag']} to {number}"
                message = f"LLVM misreads argument {number}, {kind}, when it is preloaded; {way_out}"
                log.add(Diagnostic("error", message, f"@{ops.symbol(kernel)}"))
    log.stop_on_error()


def caps_on_waves(module: Op) -> dict[str, int]:
    """By kernel: the second number of its `amdgpu-waves-per-eu`."""
    attributes = {
        ops.symbol(op): str(ops.attributes(op).get("passthrough")) for op in ops.children(module, "llvm.func")
    }
    found = {name: re.search(r'"amdgpu-waves-per-eu", "\d+,(\d+)"', text) for name, text in attributes.items()}
    return {name: int(match[1]) for name, match in found.items() if match}


def _flags_of(module: Op) -> str:
    return str(ops.attribute(module, shipped.mlir_facts()["llvm-flags"]["attribute"], ""))


def _apply(word: str) -> str:
    """Gives the reason, if it cannot."""
    if not (flag := re.fullmatch(r"--?(\w[\w.-]*)(?:=([^\0]+))?", word)):
        return "a flag is -NAME or -NAME=VALUE"
    for reason, patterns in shipped.mlir_facts()["llvm-flags"]["refused"].items():
        if any(fnmatch.fnmatchcase(flag[1], pattern) for pattern in patterns):
            return str(reason)
    if not llvm_options.can_be_set():
        return "toolchain.bindings cannot set LLVM's options"
    reason = llvm_options.set_for_good(flag[1], flag[2] or "")
    # Of a bad value, LLVM only prints.
    complaint = llvm_output().strip("\0\n ")
    os.ftruncate(2, 0)
    return reason or (complaint and f"LLVM says: {complaint.partition(' option: ')[2] or complaint}")
