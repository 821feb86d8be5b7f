"""The first job: a user's source to normalised text, free of comments, names and locations."""

import msgspec

from rocdl_build.digests import Blobs
from rocdl_build.errors import ConfigError, Diagnostic
from rocdl_build.files import decode_text
from rocdl_build.protocol import NORMALISED, SOURCE, Parsed, ParseJob, Place, library_place
from rocdl_build.spec.parts import BYTECODE_MAGIC, only_part
from rocdl_build.worker import foreign, ops, source_text, spellings
from rocdl_build.worker.argument_names import names_by_origin
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Failed, Log, Refusal, place_of_op
from rocdl_build.worker.iree_bridge import from_iree
from rocdl_build.worker.libraries import merge_libraries
from rocdl_build.worker.nested_modules import flattened
from rocdl_build.worker.ops import Op, parse_as
from rocdl_build.worker.outside.reading import read_with
from rocdl_build.worker.survey import survey


def run(job: ParseJob, log: Log, blobs: Blobs) -> Parsed:
    texts: dict[str, bytes] = {}
    if job.reader:
        top = flattened(read_with(job.reader, job.source, job.part, log).operation, log)
    else:
        top = _read(SOURCE, job.source, texts, log, job.frontend, job.part)
    if job.libraries:
        libraries = [_read(library_place(number), data, texts, log) for number, data in enumerate(job.libraries)]
        merge_libraries(top, libraries)
    everything = ops.walk(top)
    for op in everything:
        if op.name == "gpu.module" and not job.keep_targets:
            _hand_over_to_matrix(op, top)
    # Debug information lives in locations, so a source that has some keeps them.
    has_debug_info = bool(job.reader) or any(map(_may_have_debug_info, (job.source, *job.libraries)))
    text = ops.text(top, locations=has_debug_info and ops.DEBUG_INFO in ops.text(top, locations=True))
    copy = parse_as(NORMALISED, text)
    places: dict[int, Place] = {}
    for original, normalised in zip(everything, ops.walk(copy.operation), strict=False):
        places.setdefault(place_of_op(normalised)[1], place_of_op(original))
    names = names_by_origin(top, copy.operation, texts)
    return Parsed(blobs.add(text), blobs.add(msgspec.json.encode(places)), survey(copy.operation, text), names)


def _may_have_debug_info(data: bytes) -> bool:
    """Only text in UTF-8 can be searched as it is."""
    return ops.DEBUG_INFO in data or b"\0" in data


def _read(
    name: str, data: bytes, texts: dict[str, bytes], log: Log, frontend: str = "mlir", part: int | None = None
) -> Op:
    """The source or a library, as one module. `name` is what messages call it, and its key in `texts`."""
    is_bytecode = data.startswith(BYTECODE_MAGIC)
    if not is_bytecode:
        data = texts[name] = _prepared(name, data, log, frontend, part)
    try:
        if frontend == "iree":
            module = from_iree(data, log)
        else:
            module = _from_bytecode(name, data, log) if is_bytecode else parse_as(name, data)
    except (ir.MLIRError, Failed):
        foreign.explain_parse_errors(data, log, name)
        raise
    return flattened(module.operation, log)


def _prepared(name: str, data: bytes, log: Log, frontend: str, part: int | None) -> bytes:
    try:
        text = decode_text(data, name)
    except ConfigError as error:
        log.add(error.diagnostic)
        raise Failed from None
    if part is not None:
        text = only_part(text, part)
    if problem := source_text.nesting_error(text):
        log.add(msgspec.structs.replace(problem, file=name))
    elif "\0" in text:
        log.add(Diagnostic("error", "not MLIR: the file has NUL bytes (UTF-16 needs its BOM)", name))
    log.stop_on_error()
    text, findings = spellings.modernised(text)
    for finding in findings:
        log.add(msgspec.structs.replace(finding, file=name))
    log.stop_on_error()
    if frontend == "iree":
        text = spellings.for_iree(text)
    return source_text.as_container(text).encode("utf-8", "surrogateescape")


def _from_bytecode(name: str, data: bytes, log: Log) -> ir.Module:
    try:
        return parse_as(name, data)
    except ir.MLIRError:
        producer = data[5:80].partition(b"\0")[0].decode("ascii", "replace")
        message = f"the pinned MLIR cannot read this bytecode, written by '{producer}'; save it as text"
        log.items = [Diagnostic("error", message, name, notes=tuple(item.message for item in log.items))]
        raise Failed from None


def _hand_over_to_matrix(module: Op, top: Op) -> None:
    if module.parent != top:
        raise Refusal(module, f"a gpu.module inside {ops.parent(module).name} is never built; move it out")
    top.attributes["gpu.container_module"] = ir.UnitAttr.get()
    for name in ("targets", "offloadingHandler"):
        if name in module.attributes:
            del module.attributes[name]
