"""The first job: a user's source to normalised text, free of comments, names and locations."""

import signal
import subprocess
import sys
from pathlib import Path

import msgspec

from rocdl_build.digests import Blobs
from rocdl_build.errors import ConfigError, Diagnostic
from rocdl_build.files import decode_text
from rocdl_build.protocol import NORMALISED, SOURCE, Parsed, ParseJob, Place
from rocdl_build.worker import ops, source_text
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Failed, Log, Refusal, place_of_op
from rocdl_build.worker.ops import Op
from rocdl_build.worker.survey import survey

BYTECODE_MAGIC = b"ML\xefR"


def parse_as(name: str, data: bytes) -> ir.Module:
    """Parses from a file, because only that gives locations a file name of our choice."""
    Path(name).write_bytes(data)
    return ir.Module.parseFile(name)


def run(job: ParseJob, log: Log, blobs: Blobs) -> Parsed:
    data = job.source
    is_bytecode = data.startswith(BYTECODE_MAGIC)
    if not is_bytecode:
        data = _prepared(data, log)
    if job.frontend == "iree":
        data, is_bytecode = _from_iree(data, log), False
    module = _from_bytecode(data, log) if is_bytecode else parse_as(SOURCE, data)
    top = module.operation
    while [child.name for child in ops.children(top)] == ["builtin.module"]:
        top = ops.children(top)[0].detach_from_parent().operation
    everything = ops.walk(top)
    for op in everything:
        if op.name == "gpu.module" and not job.keep_targets:
            _hand_over_to_matrix(op, top)
    # Debug information lives in locations, so a source that has some keeps them.
    has_debug_info = b"#llvm.di_" in data or (is_bytecode and b"#llvm.di_" in ops.text(top, locations=True))
    text = ops.text(top, locations=has_debug_info)
    copy = parse_as(NORMALISED, text)
    places: dict[int, Place] = {}
    for original, normalised in zip(everything, ops.walk(copy.operation), strict=False):
        places.setdefault(place_of_op(normalised)[1], place_of_op(original))
    return Parsed(blobs.add(text), blobs.add(msgspec.json.encode(places)), survey(copy.operation, text))


def _prepared(data: bytes, log: Log) -> bytes:
    try:
        text = decode_text(data, SOURCE)
    except ConfigError as error:
        log.add(error.diagnostic)
        raise Failed from None
    if problem := source_text.nesting_error(text):
        log.add(problem)
    elif "\0" in text:
        log.add(Diagnostic("error", "not MLIR: the file has NUL bytes (UTF-16 needs its BOM)", SOURCE))
    log.stop_on_error()
    text, warnings = source_text.modernised(text)
    for warning in warnings:
        log.add(warning)
    return source_text.as_container(text).encode("utf-8", "surrogateescape")


def _from_bytecode(data: bytes, log: Log) -> ir.Module:
    try:
        return parse_as(SOURCE, data)
    except ir.MLIRError:
        producer = data[5:80].partition(b"\0")[0].decode("ascii", "replace")
        message = f"the pinned MLIR cannot read this bytecode, written by '{producer}'; save it as text"
        log.items = [Diagnostic("error", message, SOURCE, notes=tuple(item.message for item in log.items))]
        raise Failed from None


def _from_iree(data: bytes, log: Log) -> bytes:
    """IREE's bindings cannot share a process with ours."""
    Path(SOURCE).write_bytes(data)
    command = [sys.executable, "-m", "rocdl_build.worker.iree_dispatch"]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode < 0:
        raise Failed(f"IREE's parser crashed ({signal.strsignal(-done.returncode)})")
    done.check_returncode()
    text, diagnostics = msgspec.json.decode(done.stdout, type=tuple[str, list[Diagnostic]])
    for item in diagnostics:
        log.add(item)
    log.stop_on_error()
    return text.encode()


def _hand_over_to_matrix(module: Op, top: Op) -> None:
    if module.parent != top:
        raise Refusal(module, "a gpu.module must sit directly in the top module, or the back end skips it")
    top.attributes["gpu.container_module"] = ir.UnitAttr.get()
    for name in ("targets", "offloadingHandler"):
        if name in module.attributes:
            del module.attributes[name]
