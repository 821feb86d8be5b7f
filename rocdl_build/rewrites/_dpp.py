"""DPP, which moves values within rows of 16 lanes, and the moves between rows that need no LDS either."""

from __future__ import annotations

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _lanes
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Value

QUAD, ROW = 4, 16
# The ISA's DPP_CTRL values. The first three take a count.
_ROW_SHL, _ROW_SHR, _ROW_ROR, _ROW_HALF_MIRROR, _ROW_BCAST15, _ROW_BCAST31 = 0x100, 0x110, 0x120, 0x141, 0x142, 0x143
_ALL = 0b1111


def _moved(source: Value, control: int, otherwise: Value | None = None, quads: int = _ALL) -> Value:
    """A lane gets `otherwise` if its source lane is inactive or outside the row, or if its quad is not in `quads`.

    With no `otherwise` it gets zero, and LLVM can make the move part of the instruction that uses it.
    """

    def move(old: Value, word: Value) -> Value:
        return b.value(
            "rocdl.update.dpp",
            word.type,
            old,
            word,
            dppCtrl=b.number(control, 32),
            rowMask=b.number(_ALL, 32),
            bankMask=b.number(quads, 32),
            boundCtrl=ir.BoolAttr.get(otherwise is None),
        )

    return _lanes.by_word_pairs(move, source if otherwise is None else otherwise, source)


def _within_quad(source: Value, origins: list[int]) -> Value:
    return _moved(source, sum(origin << 2 * lane for lane, origin in enumerate(origins)))


def exchanged(source: Value, distance: int, quads_agree: bool) -> Value:
    """Lane `n` reads `n ^ distance`, for a power of two within a row. Both lanes' quads must be whole."""
    if distance < QUAD:
        return _within_quad(source, [lane ^ distance for lane in range(QUAD)])
    if distance > QUAD:
        return _moved(source, _ROW_ROR + distance)
    mirrored = _moved(source, _ROW_HALF_MIRROR)
    return mirrored if quads_agree else _within_quad(mirrored, [3, 2, 1, 0])


def from_above(source: Value, distance: int, otherwise: Value) -> Value:
    """Lane `n` reads `n + distance`, if that is active and in its row."""
    return _moved(source, _ROW_SHL + distance, otherwise)


def from_first(source: Value, bits: int) -> Value:
    """Lane `n` reads `n & ~bits` of its row. Only lower lanes need to be active."""
    if bits % QUAD:
        source = _within_quad(source, [lane & ~bits for lane in range(QUAD)])
    for distance, quads in ((QUAD, 0b1010), (2 * QUAD, 0b1100)):
        if bits & distance:
            source = _moved(source, _ROW_SHR + distance, source, quads)
    return source


def from_row_before(source: Value) -> Value:
    """Its last lane. The first row gets anything."""
    return _moved(source, _ROW_BCAST15)


def from_half_before(source: Value) -> Value:
    """Lane 31. The lower half gets anything."""
    return _moved(source, _ROW_BCAST31)


def rows_exchanged(source: Value) -> Value:
    """Lane `n` reads `n ^ 16`, with v_permlanex16."""
    no = ir.BoolAttr.get(False)

    def move(word: Value) -> Value:
        # Four bits for each lane of a row, which name the lane to read in the other.
        columns = [b.constant(bits, word.type) for bits in (0x76543210, 0xFEDCBA98 - 2**32)]
        return b.value("rocdl.permlanex16", word.type, b.poison(word.type), word, *columns, fi=no, boundControl=no)

    return _lanes.by_words(move, source)


def rows_swapped(source: Value) -> Value:
    """The same, with v_permlane16_swap."""
    length = b.number(ROW, 32)
    return _lanes.by_words(lambda word: b.value("amdgpu.permlane_swap", word.type, word, row_length=length), source)
