"""gpu.shuffle and gpu.rotate, for any width, with the cheapest instruction that the chip has."""

import functools
from collections.abc import Callable, Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _lanes
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

HALF = 32
# The arith op that gives the lane to read from a lane's own number and the offset.
_TO_ORIGIN = {"xor": "xori", "up": "subi", "down": "addi"}


class Shuffles(Rewrite, frozen=True):
    wave_size: int
    # The chip's capabilities.
    has: tuple[str, ...]
    # Whether full-wave xor shuffles become swizzles and permlane swaps.
    promote: bool

    def triggers(self) -> Sequence[str]:
        return ("gpu.shuffle", "gpu.rotate")

    def apply(self, module: Op) -> None:
        for op in ops.find(module, "gpu.shuffle", "gpu.rotate"):
            with b.before(op):
                moved, valid = self._shuffle(op) if op.name == "gpu.shuffle" else self._rotate(op)
                b.replace(op, moved, valid)

    def _rotate(self, op: Op) -> tuple[Value, Value]:
        width, offset = ops.integer_attribute(op, "width"), ops.integer_attribute(op, "offset")
        _lanes.require_within_wave(op, width, self.wave_size)
        lane = _lanes.lane_id()
        within_group = b.arith("remui", b.arith("addi", lane, offset), width)
        group_start = b.arith("subi", lane, b.arith("remui", lane, width))
        origin = b.arith("addi", group_start, within_group)
        moved = self._gather(ops.operands(op)[0], origin, stays_in_half=HALF % width == 0)
        return moved, b.compare("ult", lane, width)

    def _shuffle(self, op: Op) -> tuple[Value, Value]:
        source, offset, width = ops.operands(op)
        mode = b.enum_of(op, "mode")
        fixed_offset, fixed_width = self._offset_within_wave(offset), b.constant_of(width)
        if fixed_width is not None:
            _lanes.require_within_wave(op, fixed_width, self.wave_size)
        if self.promote and mode == "xor" and fixed_width == self.wave_size and fixed_offset is not None:
            instruction = self._xor_instruction(fixed_offset)
            if instruction is not None:
                return _lanes.by_words(instruction, source), b.constant(1, b.integer(1))
        lane = _lanes.lane_id()
        # With a power-of-two width, the lanes above it form groups of their own, as code for a narrower wave expects.
        is_power_of_two = b.compare("eq", b.arith("andi", width, b.arith("subi", width, 1)), 0)
        in_group = b.select(is_power_of_two, b.arith("andi", lane, b.arith("subi", width, 1)), lane)
        wanted = offset if mode == "idx" else b.arith(_TO_ORIGIN[mode], in_group, offset)
        # A width that is only known at run time can be above the wave's.
        exists = b.compare("ult", wanted, b.arith("minui", width, self.wave_size))
        origin = b.select(exists, b.arith("addi", b.arith("subi", lane, in_group), wanted), lane)
        moved = self._gather(source, origin, _stays_in_half(mode, fixed_offset, fixed_width))
        return moved, b.arith("andi", exists, b.compare("ult", lane, width))

    def _offset_within_wave(self, offset: Value) -> int | None:
        """The offset, if it is a constant and the number of a lane."""
        fixed = b.constant_of(offset)
        return fixed if fixed is not None and 0 <= fixed < self.wave_size else None

    def _xor_instruction(self, mask: int) -> Callable[[Value], Value] | None:
        """Builds the one instruction that exchanges a word between lanes `n` and `n ^ mask`, if the chip has it."""
        if mask < HALF:
            return functools.partial(_swizzle, mask)
        if mask == HALF and "permlane32-swap" in self.has:
            return _permlane32_swap
        if mask == HALF and "permlane64" in self.has:
            return _permlane64
        return None

    def _gather(self, source: Value, origin: Value, stays_in_half: bool) -> Value:
        """Each lane gets `source` from its own choice of lane."""
        if self.wave_size == HALF or stays_in_half or "wide-bpermute" in self.has:
            address = b.arith("shli", origin, 2)
            return _lanes.by_words(lambda word: b.value("rocdl.ds_bpermute", word.type, address, word), source)

        # Here ds_bpermute reaches only the lane's own half of the wave, so each lane is read in turn.
        def offer(lane: Value, found: Value) -> b.Values:
            return [b.select(b.compare("eq", lane, origin), _lanes.read_lane(source, lane), found)]

        return _lanes.over_lanes(_lanes.active_lanes(self.wave_size), [source], offer)[0]


def _stays_in_half(mode: str, fixed_offset: int | None, fixed_width: int | None) -> bool:
    """Whether each lane that has a result is sure to read from its own half of a wave64."""
    is_narrow = fixed_width is not None and fixed_width <= HALF
    return is_narrow or (mode == "xor" and fixed_offset is not None and fixed_offset < HALF)


def _swizzle(mask: int, word: Value) -> Value:
    return b.value(
        "amdgpu.swizzle_bitmode",
        word.type,
        word,
        and_mask=b.number(HALF - 1, 32),
        or_mask=b.number(0, 32),
        xor_mask=b.number(mask, 32),
    )


def _permlane32_swap(word: Value) -> Value:
    return b.value("amdgpu.permlane_swap", word.type, word, row_length=b.number(HALF, 32))


def _permlane64(word: Value) -> Value:
    return b.value(
        "llvm.call_intrinsic",
        word.type,
        word,
        intrin=ir.StringAttr.get("llvm.amdgcn.permlane64"),
        op_bundle_sizes=ir.DenseI32ArrayAttr.get([]),
        operandSegmentSizes=ir.DenseI32ArrayAttr.get([1, 0]),
    )
