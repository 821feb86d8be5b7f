"""gpu.shuffle and gpu.rotate, for any width, with the cheapest instruction that the chip has."""

from typing import Any

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _lanes
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

HALF = 32


def rewrite(module: Op, options: dict[str, Any]) -> None:
    for op in ops.find(module, "gpu.shuffle", "gpu.rotate"):
        with b.before(op):
            b.replace(op, *(_shuffle if op.name == "gpu.shuffle" else _rotate)(op, options))


def _rotate(op: Op, options: dict[str, Any]) -> tuple[Value, Value]:
    width, lane = ops.attribute(op, "width"), _lanes.lane_id()
    _lanes.require_within_wave(op, width, options["wave-size"])
    within = b.arith("remui", b.arith("addi", lane, ops.attribute(op, "offset")), width)
    origin = b.arith("addi", b.arith("subi", lane, b.arith("remui", lane, width)), within)
    return _gather(op.operands[0], origin, HALF % width == 0, options), b.compare("ult", lane, width)


def _shuffle(op: Op, options: dict[str, Any]) -> tuple[Value, Value]:
    source, offset, width = op.operands
    mode, wave = b.enum_of(op, "mode"), options["wave-size"]
    fixed_offset, fixed_width = b.constant_of(offset), b.constant_of(width)
    _lanes.require_within_wave(op, fixed_width or 0, wave)
    fixed_xor = fixed_offset if mode == "xor" and fixed_offset in range(wave) else None
    promotable = fixed_width == wave and options["promote"]
    if promotable and fixed_xor is not None and (promoted := _promoted(source, fixed_xor, options["has"])) is not None:
        return promoted, b.constant(1, b.integer(1))
    lane = _lanes.lane_id()
    origin = offset if mode == "idx" else b.arith({"xor": "xori", "up": "subi", "down": "addi"}[mode], lane, offset)
    valid = usable = b.compare("ult", origin, width)
    if mode != "idx" and fixed_width and fixed_width & (fixed_width - 1) == 0:
        # Code written for 32 lanes expects the other half of a wave64 to shuffle within itself.
        usable = b.arith("ori", valid, b.compare("ult", b.arith("xori", origin, lane), width))
    stays_in_half = fixed_xor is not None and fixed_xor < HALF
    if mode == "down" and fixed_width in (1, 2, 4, 8, 16, HALF) and fixed_offset in range(wave):
        stays_in_half = True
    return _gather(source, b.select(usable, origin, lane), stays_in_half, options), valid


def _promoted(source: Value, mask: int, has: list[str]) -> Value | None:
    def swizzle(word: Value) -> Value:
        masks = {"and_mask": HALF - 1, "or_mask": 0, "xor_mask": mask}
        return b.value("amdgpu.swizzle_bitmode", word.type, word, **{k: b.number(v, 32) for k, v in masks.items()})

    def swap(word: Value) -> Value:
        return b.value("amdgpu.permlane_swap", word.type, word, row_length=b.number(HALF, 32))

    def other_half(word: Value) -> Value:
        return b.value(
            "llvm.call_intrinsic",
            word.type,
            word,
            intrin=ir.StringAttr.get("llvm.amdgcn.permlane64"),
            op_bundle_sizes=ir.DenseI32ArrayAttr.get([]),
            operandSegmentSizes=ir.DenseI32ArrayAttr.get([1, 0]),
        )

    if mask < HALF:
        return _lanes.by_words(swizzle, source)
    if mask == HALF and ("permlane32-swap" in has or "permlane64" in has):
        return _lanes.by_words(swap if "permlane32-swap" in has else other_half, source)
    return None


def _gather(source: Value, origin: Value, stays_in_half: bool, options: dict[str, Any]) -> Value:
    """Each lane gets `source` from its own choice of lane."""
    wave = options["wave-size"]
    if wave == HALF or stays_in_half or "wide-bpermute" in options["has"]:
        address = b.arith("shli", origin, 2)
        return _lanes.by_words(lambda word: b.value("rocdl.ds_bpermute", word.type, address, word), source)

    # Here ds_bpermute reaches only the lane's own half of the wave, so each lane is read in turn.
    def offer(lane: Value, found: Value) -> b.Values:
        return [b.select(b.compare("eq", lane, origin), _lanes.read_lane(source, lane), found)]

    return _lanes.over_lanes(_lanes.active_lanes(wave), [source], offer)[0]
