"""Brings a source from IREE's MLIR into the pinned one. IREE's bindings cannot share a process with ours."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import msgspec

from rocdl_build.errors import Diagnostic
from rocdl_build.protocol import SOURCE
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Failed, Log


def from_iree(data: bytes, log: Log) -> ir.Module:
    Path(SOURCE).write_bytes(data)
    command = [sys.executable, "-m", "rocdl_build.worker.iree_dispatch"]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode < 0:
        raise Failed(f"IREE's parser crashed ({signal.strsignal(-done.returncode)})")
    done.check_returncode()
    custom, generic, diagnostics = msgspec.json.decode(done.stdout, type=tuple[str, str, list[Diagnostic]])
    for item in diagnostics:
        log.add(item)
    log.stop_on_error()
    # The two differ in the custom form of some ops, and in the generic form of others.
    if module := _try(custom, log):
        return module
    module = ir.Module.parse(_in_our_generic_form(generic, log))
    kept = _attribute_names(module.operation.get_asm(print_generic_op_form=True))
    if lost := sorted(_attribute_names(generic) - kept):
        raise Failed(f"the pinned MLIR does not know the attribute '{lost[0]}', which IREE's has; do without it")
    return module


def _try(text: str, log: Log) -> ir.Module | None:
    earlier = list(log.items)
    try:
        return ir.Module.parse(text)
    except ir.MLIRError:
        log.items = earlier
        return None


def _in_our_generic_form(text: str, log: Log) -> str:
    for whole, dialect, enum, case in set(re.findall(r"(#(\w+)\.(\w+)<([\w|]+)>)", text)):
        if not _try(f"module attributes {{a.a = {whole}}} {{}}", log):
            text = text.replace(whole, f"#{dialect}<{enum} {case}>")
    return text


def _attribute_names(generic: str) -> set[str]:
    """The parser drops a property that it does not know, without a word."""
    return {name for properties in re.findall(r"<\{.*\}>", generic) for name in re.findall(r"[{ ](\w+) =", properties)}
