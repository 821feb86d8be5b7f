"""Gives a source, as it is written, to the command that alone can read it."""

from rocdl_build.files import decode_text
from rocdl_build.protocol import SOURCE, Reader
from rocdl_build.spec.parts import only_part
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Log
from rocdl_build.worker.outside.lines import op_column
from rocdl_build.worker.outside.piping import pipe


def read_with(reader: Reader, source: bytes, part: int | None, log: Log) -> ir.Module:
    if part is not None:
        source = only_part(decode_text(source, SOURCE), part).encode("utf-8", "surrogateescape")
    lines = source.decode("utf-8", "replace").split("\n")

    def locate(line: int, column: int) -> ir.Location | None:
        if not 0 < line <= len(lines):
            return None
        return ir.Location.file(SOURCE, line, column or op_column(lines[line - 1]))

    return pipe(reader.action, reader.surroundings, source, locate, log)
