"""Reduces over a block: each wave leaves its total in LDS, and every thread folds those in the same order."""

from __future__ import annotations

import functools

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _lanes
from rocdl_build.rewrites._wave_reduction import WaveReduction
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Type, Value

LARGEST_BLOCK = 1024
# Up to this many totals, one wide load and a chain is shorter than a second butterfly.
_SHORT_CHAIN = 4
_NOT_UNROLLED = "#llvm.loop_annotation<unroll = <disable = true>>"


class BlockReduction(msgspec.Struct, frozen=True):
    # All threads reach it. Its operands are the value, and whether this thread takes part.
    stand_in: Op
    by_wave: WaveReduction
    # Whether a fast wave could be back to store its next total while others still read.
    can_overtake: bool

    def build(self) -> Value:
        source, taking_part = ops.operands(self.stand_in)
        combine = self.by_wave.combine
        if b.constant_of(taking_part) is not None:
            total = self._over_all(source)
        elif combine.has_identity:
            total = self._over_all(b.select(taking_part, source, combine.identity()))
        else:
            total = self._over_some(source, taking_part)
        # A block of one wave has had none. There it is no instruction, and only keeps memory in order.
        if self.can_overtake or self._slots == 1:
            b.create("gpu.barrier")
        return total

    @property
    def _threads(self) -> int | None:
        return _lanes.known_threads(self.stand_in)

    @property
    def _slots(self) -> int:
        return -(-(self._threads or LARGEST_BLOCK) // self.by_wave.wave)

    def _buffer(self, element: Type) -> Value:
        kind = ir.MemRefType.get([self._slots], element, memory_space=ir.Attribute.parse(b.WORKGROUP_SPACE))
        return b.workgroup_buffer(ops.enclosing(self.stand_in, "gpu.module"), kind)

    def _publish(self, item: Value, buffer: Value) -> None:
        b.create("memref.store", [], [item, buffer, _lanes.wave_index(self.stand_in, self.by_wave.wave)])

    def _over_all(self, source: Value) -> Value:
        own = self.by_wave.over_launched_lanes(source, self._threads)
        if self._slots == 1:
            return own
        totals = self._buffer(source.type)
        self._publish(own, totals)
        b.create("gpu.barrier")
        if self._threads is None:
            return self._fold_in_loop(totals)
        if self._slots > _SHORT_CHAIN and self.by_wave.combine.has_identity:
            return self._fold_across_lanes(totals, self._threads)
        slots = [b.constant(slot, b.index()) for slot in range(self._slots)]
        return functools.reduce(self.by_wave.combine, [_load(totals, slot) for slot in slots])

    def _fold_in_loop(self, totals: Value) -> Value:
        def add(slot: Value, total: Value) -> b.Values:
            return [self.by_wave.combine(total, _load(totals, b.resize(slot, b.index())))]

        count = b.resize(_lanes.wave_count(self.stand_in, self.by_wave.wave), b.integer(32))
        (total,) = b.counted_loop(b.constant(1, count.type), count, [_load(totals, b.constant(0, b.index()))], add)
        ir.OpResult(total).owner.attributes["loop_annotation"] = ir.Attribute.parse(_NOT_UNROLLED)
        return total

    def _fold_across_lanes(self, totals: Value, threads: int) -> Value:
        """The first lanes of each wave share the work: a power of two of them, that even the last wave has."""
        combine, wave, slots = self.by_wave.combine, self.by_wave.wave, self._slots
        in_last_wave = threads % wave or wave
        width = min(1 << (slots - 1).bit_length(), 1 << in_last_wave.bit_length() - 1)
        column = b.arith("andi", b.value("gpu.lane_id", b.index()), width - 1)

        def item(start: int) -> Value:
            slot = b.arith("addi", column, start)
            if start + width <= slots:
                return _load(totals, slot)
            loaded = _load(totals, b.arith("minui", slot, slots - 1))
            return b.select(b.compare("ult", slot, slots), loaded, combine.identity())

        own = functools.reduce(combine, map(item, range(0, slots, width)))
        total = msgspec.structs.replace(self.by_wave, size=width).over_launched_lanes(own, width)
        return _lanes.read_lane(total, b.constant(0, b.integer(32))) if threads % width else total

    def _over_some(self, source: Value, taking_part: Value) -> Value:
        """With no identity to give, a thread or a whole wave has to stay out."""
        combine, wave, kinds = self.by_wave.combine, self.by_wave.wave, [source.type]
        if self._slots == 1:
            return b.branch(taking_part, kinds, lambda: [self.by_wave.over_any_lanes(source)], lambda: [source])[0]
        totals, filled = self._buffer(source.type), self._buffer(taking_part.type)
        self._publish(b.compare("ne", b.value("rocdl.ballot", b.integer(wave), taking_part), 0), filled)

        def publish() -> b.Values:
            self._publish(self.by_wave.over_any_lanes(source), totals)
            return []

        def visit(slot: Value, total: Value, started: Value) -> b.Values:
            def add() -> b.Values:
                return [combine.onto(total, started, _load(totals, slot))]

            wanted = _load(filled, slot)
            return [*b.branch(wanted, kinds, add, lambda: [total]), b.arith("ori", started, wanted)]

        b.branch(taking_part, [], publish)
        b.create("gpu.barrier")
        start = [source, b.constant(0, taking_part.type)]
        return b.counted_loop(b.constant(0, b.index()), _lanes.wave_count(self.stand_in, wave), start, visit)[0]


def _load(buffer: Value, slot: Value) -> Value:
    return b.value("memref.load", b.element_type(buffer.type), buffer, slot)
