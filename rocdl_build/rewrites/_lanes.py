"""Thread geometry, and ways to move values between the lanes of a wave."""

from __future__ import annotations

import math
from collections.abc import Callable

from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Value


def known_block(op: Op) -> list[int] | None:
    function = ops.enclosing(op, "gpu.func", "func.func", "llvm.func")
    for name in ("known_block_size", "gpu.known_block_size"):
        if name in function.attributes:
            return ops.integer_array(function, name)
    return None


def known_threads(op: Op) -> int | None:
    block = known_block(op)
    return math.prod(block) if block else None


def along(name: str, axis: int) -> Value:
    return b.value(name, b.index(), dimension=ir.Attribute.parse(f"#gpu<dim {'xyz'[axis]}>"))


def extent(op: Op, axis: int) -> Value:
    block = known_block(op)
    return b.constant(block[axis], b.index()) if block else along("gpu.block_dim", axis)


def thread_index(op: Op) -> Value:
    """x + dimX * (y + dimY * z)."""
    block = known_block(op)
    linear = b.constant(0, b.index())
    for axis in (2, 1, 0):
        if not block or block[axis] > 1:
            linear = b.arith("addi", b.arith("muli", linear, extent(op, axis)), along("gpu.thread_id", axis))
    return linear


def thread_count(op: Op) -> Value:
    x, y, z = (extent(op, axis) for axis in range(3))
    return b.arith("muli", b.arith("muli", x, y), z)


def wave_index(op: Op, wave: int) -> Value:
    block = known_block(op)
    if block and math.prod(block) <= wave:
        return b.constant(0, b.index())
    return b.arith("divui", thread_index(op), wave)


def wave_count(op: Op, wave: int) -> Value:
    return b.arith("divui", b.arith("addi", thread_count(op), wave - 1), wave)


def lane_id() -> Value:
    return b.resize(b.value("gpu.lane_id", b.index()), b.integer(32))


def require_within_wave(op: Op, width: int, wave: int) -> None:
    if width > wave:
        fix = "wave-size = 64 gives wave64 on the chips that have it" if width <= 64 else "no wave is that wide"
        raise Refusal(op, f"{op.name} spans {width} lanes, and a wave has {wave}; {fix}")


def by_words(move: Callable[[Value], Value], source: Value) -> Value:
    """Cross-lane instructions move 32 bits, so other types go in pieces."""
    kind, word = source.type, b.integer(32)
    if kind == word:
        return move(source)
    if kind == b.index():
        return b.resize(by_words(move, b.resize(source, b.integer(64))), kind)
    if isinstance(kind, ir.VectorType):
        return _vector_by_words(move, source, kind)
    width = b.bit_width(kind)
    whole = b.integer(width)
    if kind != whole:
        return b.value("arith.bitcast", kind, by_words(move, b.value("arith.bitcast", whole, source)))
    moved = b.resize(move(b.resize(source, word)), whole)
    for shift in range(32, width, 32):
        piece = b.resize(move(b.resize(b.arith("shrui", source, shift), word)), whole)
        moved = b.arith("ori", moved, b.arith("shli", piece, shift))
    return moved


def by_word_pairs(move: Callable[[Value, Value], Value], old: Value, source: Value) -> Value:
    """For an instruction that also takes the value to keep. Both have one type, so they fall into the same pieces."""
    old_words: list[Value] = []

    def note(word: Value) -> Value:
        old_words.append(word)
        return word

    by_words(note, old)
    return by_words(lambda word: move(old_words.pop(0), word), source)


def _vector_by_words(move: Callable[[Value], Value], source: Value, kind: ir.VectorType) -> Value:
    """Narrow elements that fill whole words share them; any others move one by one."""
    element_width = b.bit_width(kind.element_type, default=0)
    if kind.rank == 1 and element_width in (8, 16):
        words, spare_bits = divmod(element_width * kind.shape[0], 32)
        if spare_bits == 0:
            packed = b.value("vector.bitcast", ir.VectorType.get([words], b.integer(32)), source)
            return b.value("vector.bitcast", kind, by_words(move, packed))
    return b.per_element(lambda element: by_words(move, element), [source], kind)


def read_lane(source: Value, lane: Value) -> Value:
    """`lane` must be the same in every lane."""
    return by_words(lambda word: b.value("rocdl.readlane", word.type, word, lane), source)


def active_lanes(wave: int) -> Value:
    return b.value("rocdl.ballot", b.integer(wave), b.constant(1, b.integer(1)))


def over_lanes(mask: Value, carried: b.Values, step: Callable[..., b.Values]) -> b.Values:
    """Calls `step(lane, *carried)` for each lane in `mask`, lowest first."""

    def next_lane(left: Value, *values: Value) -> b.Values:
        lane = b.resize(b.value("math.cttz", left.type, left), b.integer(32))
        return [b.arith("andi", left, b.arith("subi", left, 1)), *step(lane, *values)]

    return b.while_loop([mask, *carried], lambda left, *_: b.compare("ne", left, 0), next_lane)[1:]
