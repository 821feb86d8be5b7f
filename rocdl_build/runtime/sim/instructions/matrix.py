"""Matrix instructions, MFMA and WMMA: D = A * B + C, with each matrix spread over the lanes of a wave.

A float result is summed in doubles and rounded once. The hardware's own order of rounding is not published.
"""

import re

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.dtypes import narrow_dtype
from rocdl_build.runtime.sim import values
from rocdl_build.runtime.sim.code import Instruction
from rocdl_build.runtime.sim.errors import Fault, NotModelled
from rocdl_build.runtime.sim.instructions._packed import float_format, floats_in, integers_in
from rocdl_build.runtime.sim.instructions._registry import models
from rocdl_build.runtime.sim.instructions._rounding import rounded
from rocdl_build.runtime.sim.threads import Threads
from rocdl_build.runtime.sim.types import Type

ROW = 16
_NAME = re.compile(r".*?\.(?P<size>\d+)x\d+x(?P<depth>\d+)\.?(?P<inputs>.*?)(\.1k)?")
# For each value of `blgp`, the rows of 16 lanes that B is read from.
_B_ROWS = {
    "none": (0, 1, 2, 3),
    "bcast_first_32": (0, 1, 0, 1),
    "bcast_second_32": (2, 3, 2, 3),
    "rotate_16_right": (1, 2, 3, 0),
    "bcast_first_16": (0, 0, 0, 0),
    "bcast_second_16": (1, 1, 1, 1),
    "bcast_third_16": (2, 2, 2, 2),
    "bcast_fourth_16": (3, 3, 3, 3),
}
_NEGATIONS = ("neg_a", "neg_b", "neg_c")
# xf32 reads the top 10 bits of an f32's fraction.
_XF32_MASK = 0xFFFFE000


@models("rocdl.mfma.[fi][0-9]*")
def mfma(threads: Threads, op: Instruction, a: Array, b: Array, c: Array) -> Array:
    _require_whole_waves(threads)
    size, _, formats = _decoded(op)
    blocks, is_double = (op.type.lanes or 1) * threads.wave // size**2, op.type.bits == 64
    left, right = _inputs(threads, op, formats, a, b)
    if not is_double:
        right = _with_b_rows(threads, op, right, takes_pattern=blocks > 1 or formats[0] == "f32")
    left, right, addend = _matrices(left, blocks, size), _matrices(right, blocks, size), _addend(op.types[2], c)
    left = _with_a_blocks(op, left, takes_broadcast=not is_double)
    if is_double:
        left, right, addend = _negated(threads, op, left, right, addend)
    product = _in_lanes(left @ right.swapaxes(2, 3), threads.wave, run=1 if is_double else 4)
    return _result(op, product.reshape(threads.count, *op.type.shape) + addend)


@models("rocdl.mfma.scale.*")
def mfma_of_narrow_floats(
    threads: Threads, op: Instruction, a: Array, b: Array, c: Array, scale_a: Array, scale_b: Array
) -> Array:
    """Constant zeros for both scales select the instruction that has none."""
    formats = _words(op, "cbsz")[-1], _words(op, "blgp")[-1]
    if op.types[0].size != op.types[1].size:
        raise NotModelled(f"{op.name} with an A and a B of different widths")
    _require_whole_waves(threads)
    size, inputs = _decoded(op)[0], _inputs(threads, op, formats, a, b)
    if any(len(scale) > 1 or scale.any() for scale in (scale_a, scale_b)):
        factors = [
            _factors(threads, scale_a, op.attributes["opselA"]),
            _factors(threads, scale_b, op.attributes["opselB"]),
        ]
        # Which terms of 8 bits a lane's scale is for, no source that we have says.
        if formats[0].startswith("fp8") and not all(_is_same_along_rows(threads, each, size) for each in factors):
            raise NotModelled(f"{op.name} of fp8 with scales that differ along a row")
        inputs = [numbers * factor[..., None] for numbers, factor in zip(inputs, factors, strict=True)]
    left, right = (_matrices(each, 1, size) for each in inputs)
    return _result(op, _in_lanes(left @ right.swapaxes(2, 3), threads.wave, run=4) + c)


def _factors(threads: Threads, scales: Array, byte: int) -> Array:
    """By wave and lane."""
    exponents = (scales >> 8 * byte).astype(np.uint8)
    return threads.by_wave(exponents.view(narrow_dtype("float8_e8m0fnu")).astype(np.float64))


def _is_same_along_rows(threads: Threads, factors: Array, size: int) -> bool:
    by_row = factors[threads.by_wave(threads.active.mask).any(axis=1)].reshape(-1, threads.wave // size, size)
    return np.array_equal(by_row, np.broadcast_to(by_row[:, :1], by_row.shape), equal_nan=True)


@models("rocdl.smfmac.*")
def sparse_mfma(threads: Threads, op: Instruction, a: Array, b: Array, c: Array, indices: Array) -> Array:
    """Only the shapes of CDNA3. `abid` selects one of the register's sets of indices, unless `cbsz` is set."""
    if op.types[0].size != 8:
        raise NotModelled(f"{op.name}, whose layout is in no source that we have")
    _require_whole_waves(threads)
    size, _, formats = _decoded(op)
    kept, right = _inputs(threads, op, formats, a, b)
    chosen = 0 if op.attributes["cbsz"] else op.attributes["abid"]
    left = _expanded(kept, threads.by_wave(indices >> chosen * 2 * kept.shape[2] % 32))
    product = _matrices(left, 1, size) @ _matrices(right, 1, size).swapaxes(2, 3)
    return _result(op, _in_lanes(product, threads.wave, run=4) + _addend(op.types[2], c))


@models("rocdl.swmmac.*")
def sparse_wmma(threads: Threads, op: Instruction, a: Array, b: Array, c: Array, indices: Array) -> Array:
    formats = _decoded(op)[2]
    if "rdna" not in threads.chip.family or op.types[1].size == op.types[0].size:
        raise NotModelled(f"this form of {op.name} on {threads.chip.name}")
    _require_whole_waves(threads)
    kept, right = _inputs(threads, op, formats, a, b)
    left = _expanded(kept, threads.by_wave(indices))
    product = _matrices(left, 1, ROW) @ _matrices(right, 1, ROW).swapaxes(2, 3)
    return _result(op, _in_runs(product, threads.wave) + _addend(op.types[2], c))


def _expanded(kept: Array, indices: Array) -> Array:
    """A lane of a sparse A keeps two of every four terms, each with two bits for its place among the four."""
    terms = np.arange(kept.shape[2])
    places = 4 * (terms // 2) + (indices[..., None].astype(np.int64) >> 2 * terms & 3)
    dense = np.zeros((*kept.shape[:2], 2 * len(terms)))
    waves, lanes, _ = np.indices(kept.shape)
    np.add.at(dense, (waves, lanes, places), kept)
    return dense


@models("rocdl.wmma.[fib]*")
def wmma(threads: Threads, op: Instruction, a: Array, b: Array, c: Array) -> Array:
    if "gfx13" in threads.chip.family or "none" not in _words(op, "modC"):
        raise NotModelled(f"this form of {op.name} on {threads.chip.name}")
    _require_whole_waves(threads)
    _, depth, formats = _decoded(op)
    left, right = (_matrices(each, 1, ROW) for each in _inputs(threads, op, formats, a, b))
    is_rdna3 = "rdna3" in threads.chip.family
    if is_rdna3:
        _require_copies(threads, "A", left, depth)
        _require_copies(threads, "B", right, depth)
    product, addend = left[..., :depth] @ right[..., :depth].swapaxes(2, 3), _addend(op.types[2], c)
    if not is_rdna3:
        return _result(op, _in_runs(product, threads.wave) + addend)
    product = _in_lanes(product, threads.wave, run=1)
    if op.type.bits == 32:
        return _result(op, product + addend)
    # Each result has a register to itself. Its other half is undefined.
    half = slice(int(bool(op.attributes.get("opsel"))), None, 2)
    result = np.repeat(values.garbage(op.type), threads.count, axis=0)
    result[:, half] = _result(op, product + addend[:, half])
    return result


def _decoded(op: Instruction) -> tuple[int, int, tuple[str, str]]:
    """The rows, which are as many as the columns; the length of the sums; and the formats of A and B."""
    name = _NAME.fullmatch(op.name)
    assert name
    formats = re.split("[._]", name["inputs"])
    return int(name["size"]), int(name["depth"]), (formats[0], formats[-1])


def _words(op: Instruction, attribute: str) -> list[str]:
    return re.findall(r"\w+", op.attributes.get(attribute, "none"))


def _require_whole_waves(threads: Threads) -> None:
    active = threads.by_wave(threads.active.mask)
    is_partial = active.any(axis=1) & ~active.all(axis=1)
    if threads.checks and is_partial.any():
        wave = int(is_partial.argmax())
        message = f"only {active[wave].sum()} of a wave's {threads.wave} lanes run a matrix op"
        raise Fault(message, wave * threads.wave + int(active[wave].argmax()), "every lane holds a part of each matrix")


def _require_copies(threads: Threads, name: str, matrices: Array, depth: int) -> None:
    copies = matrices.reshape(len(matrices), ROW, -1, depth).swapaxes(1, 2)
    differs = (copies != copies[:, :1]) & ~(np.isnan(copies) & np.isnan(copies[:, :1]))
    wrong = differs.any(axis=3).ravel() & threads.active.mask
    if threads.checks and wrong.any():
        thread = int(wrong.argmax())
        message = f"lanes {thread % ROW} and {thread % threads.wave} give a WMMA different parts of {name}"
        raise Fault(message, thread, f"on {threads.chip.name}, every 16 lanes must hold the same A and B")


def _inputs(threads: Threads, op: Instruction, formats: tuple[str, str], *operands: Array) -> list[Array]:
    """A and B as doubles, by wave and lane. Sums of 8-bit products are exact in those too."""
    inputs = []
    for value, kind, name, sign in zip(operands, op.types[:2], formats, ("signA", "signB"), strict=True):
        if name.startswith("i"):
            is_signed = name == "i8" or bool(op.attributes.get(sign))
            numbers = integers_in(value, kind, int(name[-1]), is_signed).astype(np.float64)
        elif name == "xf32":
            numbers = floats_in((value.view(np.uint32) & _XF32_MASK).view(np.float32), kind, kind.dtype)
        else:
            numbers = floats_in(value, kind, float_format(name, threads.chip))
        inputs.append(threads.by_wave(numbers))
    return inputs


def _matrices(lanes: Array, blocks: int, size: int) -> Array:
    """By wave, block, row of A or column of B, and term. A and B order their terms alike, so any order will do."""
    waves, _, terms = lanes.shape
    return lanes.reshape(waves, -1, blocks, size, terms).transpose(0, 2, 3, 1, 4).reshape(waves, blocks, size, -1)


def _in_lanes(matrices: Array, wave: int, run: int) -> Array:
    """A row for each thread. A lane has one column; runs of rows are dealt out in turn to the lanes that have it."""
    waves, blocks, size, _ = matrices.shape
    side_by_side = max(wave * run // size**2, 1)
    groups = wave // (size * side_by_side)
    split = matrices.reshape(waves, blocks // side_by_side, side_by_side, -1, groups, run, size)
    return split.transpose(0, 4, 2, 6, 1, 3, 5).reshape(waves * wave, -1)


def _in_runs(matrices: Array, wave: int) -> Array:
    """The result of a WMMA after RDNA3, where a lane has one run of rows."""
    if wave == 64:
        # The upper half of the wave has the second four rows of every eight.
        matrices = matrices[:, :, np.r_[0:4, 8:12, 4:8, 12:16]]
    return _in_lanes(matrices, wave, run=ROW * ROW // wave)


def _with_b_rows(threads: Threads, op: Instruction, lanes: Array, takes_pattern: bool) -> Array:
    pattern = _words(op, "blgp")[-1]
    if pattern == "none":
        return lanes
    if not (takes_pattern or threads.chip.name in ("gfx908", "gfx90a")):
        raise NotModelled(f"blgp for {op.name}, which does not take it on {threads.chip.name}")
    return lanes.reshape(len(lanes), 4, -1)[:, _B_ROWS[pattern]].reshape(lanes.shape)


def _with_a_blocks(op: Instruction, matrices: Array, takes_broadcast: bool) -> Array:
    """Each group of 2**cbsz blocks shares the A of its member `abid`."""
    group, member, blocks = 1 << op.attributes["cbsz"], op.attributes["abid"], matrices.shape[1]
    if not member < group <= (blocks if takes_broadcast else 1):
        raise NotModelled(f"cbsz = {op.attributes['cbsz']} with abid = {member}, which {op.name} does not take")
    return matrices[:, np.arange(blocks) // group * group + member]


def _negated(threads: Threads, op: Instruction, *matrices: Array) -> list[Array]:
    """For f64, the bits of `blgp` negate A, B and C."""
    words = _words(op, "blgp")
    if "none" not in words and threads.chip.name == "gfx90a":
        raise NotModelled(f"blgp for {op.name}, which does not take it on gfx90a")
    return [-matrix if flag in words else matrix for flag, matrix in zip(_NEGATIONS, matrices, strict=True)]


def _addend(kind: Type, c: Array) -> Array:
    if kind.kind == "integer":
        # bf16 comes as i16.
        c = c.view(np.int32) if kind.bits == 32 else c.view(narrow_dtype("bfloat16"))
    return c.astype(np.float64)


def _result(op: Instruction, exact: Array) -> Array:
    if op.type.kind == "float":
        return rounded(exact, op.type.dtype)
    if op.type.bits == 16:
        return rounded(exact, narrow_dtype("bfloat16")).view(np.uint16)
    if op.attributes.get("clamp"):
        exact = exact.clip(-(2**31), 2**31 - 1)
    return values.wrapped(exact.astype(np.int64), op.type)
