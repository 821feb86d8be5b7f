"""A source that holds several inputs, between lines of `// -----`."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from rocdl_build import limits, mlir_text
from rocdl_build.errors import ConfigError
from rocdl_build.files import decode_text, read_limited

BYTECODE_MAGIC = b"ML\xefR"
_DASHES = "// -----"
_DIVIDER = re.compile(rf"^[ \t]*{_DASHES}[ \t]*$", re.MULTILINE)
_DEFINITION = re.compile(rf"[!#][\w$.-]+(?=\s*=)|{mlir_text.SYMBOL}")
_DEVICE_CODE = re.compile(
    r"\bgpu\.(module|launch)\b|\b(gpu|rocdl|nvvm)\.kernel\b|\bamdgpu_kernelcc\b|#gpu\.(block|loop_dim_map)\b"
)
_OWN_MODULE = re.compile(rf'{mlir_text.MODULE}|"builtin\.module"')


class Part(msgspec.Struct, frozen=True):
    # Both count from 1.
    number: int
    line: int
    # Of the source's parts.
    count: int

    @property
    def suffix(self) -> str:
        return f".part-{self.number}"


def name_without_part(name: str) -> str:
    return re.sub(r"\.part-\d+$", "", name)


def parts_of(source: Path) -> list[Part]:
    """Empty for a source that is one input, and for one that cannot be read: building it says why."""
    try:
        return parts_in(read_limited(source, limits.SOURCE_BYTES))
    except ConfigError:
        return []


def parts_in(data: bytes) -> list[Part]:
    if data.startswith(BYTECODE_MAGIC) or _DASHES.encode() not in data.replace(b"\0", b""):
        return []
    try:
        text = decode_text(data, "")
    except ConfigError:
        return []
    spans = _spans(text)
    if _can_be_one_input([text[start:end] for start, end in spans]):
        return []
    return [Part(number, text.count("\n", 0, start) + 1, len(spans)) for number, (start, _) in enumerate(spans, 1)]


def only_part(text: str, number: int) -> str:
    """One part of the text, at its own line numbers."""
    spans = _spans(text)
    if number > len(spans):
        return ""
    start, end = spans[number - 1]
    return "\n" * text.count("\n", 0, start) + text[start:end]


def _spans(text: str) -> list[tuple[int, int]]:
    """Those with more than comments. A line of dashes inside an op divides nothing."""
    code = mlir_text.blanked(text)
    cuts = [0]
    for divider in _DIVIDER.finditer(text):
        if code.count("{", cuts[-1], divider.start()) <= code.count("}", cuts[-1], divider.start()):
            cuts.append(divider.start())
    return [(start, end) for start, end in itertools.pairwise([*cuts, len(text)]) if code[start:end].strip()]


def _can_be_one_input(parts: Sequence[str]) -> bool:
    """Then the dashes may be a mere comment, and one part may use what another defines."""
    defined: set[str] = set()
    with_ops = 0
    has_wrapped_kernel = False
    for part in parts:
        code = mlir_text.blanked(part)
        top = mlir_text.top_level(code)
        names = {part[found.start() : found.end()] for found in _DEFINITION.finditer(top)}
        if names & defined:
            return False
        defined |= names
        with_ops += "{" in top or "@" in top
        has_wrapped_kernel |= bool(_OWN_MODULE.search(top) and _has_device_code(code) and not _has_device_code(top))
    return with_ops < 2 or not has_wrapped_kernel


def _has_device_code(code: str) -> bool:
    return _DEVICE_CODE.search(code) is not None
