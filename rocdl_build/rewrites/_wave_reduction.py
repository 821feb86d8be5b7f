"""Reduces over the active lanes of a wave, or of each of its clusters."""

from __future__ import annotations

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _dpp, _lanes
from rocdl_build.rewrites._combining import Combiner
from rocdl_build.rewrites._dpp import ROW
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Value


class WaveReduction(msgspec.Struct, frozen=True):
    """Each method gives every active lane its cluster's total. Only a whole wave can have a region as `combine`."""

    combine: Combiner
    wave: int
    # The chip's capabilities.
    has: tuple[str, ...]
    size: int
    stride: int = 1

    def over_launched_lanes(self, source: Value, threads: int | None) -> Value:
        """For when all of a wave's threads take part. `threads` is the size of the block, if it is known."""
        if threads and threads % (self.size * self.stride) == 0 and self.combine.commutes:
            return self._over_whole_clusters(source)
        if threads and (threads < self.wave or threads % self.wave == 0):
            return self._over_first_lanes(source, _lane_number(min(threads, self.wave)))
        return self._over_first_lanes(source, _count(_lanes.active_lanes(self.wave)))

    def over_any_lanes(self, source: Value) -> Value:
        active = _lanes.active_lanes(self.wave)
        has_no_gap = b.compare("eq", b.arith("andi", active, b.arith("addi", active, 1)), 0)
        return b.branch(
            has_no_gap,
            [source.type],
            lambda: [self._over_first_lanes(source, _count(active))],
            lambda: [self._lane_by_lane(source, active)],
        )[0]

    @property
    def _bits(self) -> int:
        """Those of a lane's number that differ within a cluster."""
        return (self.size - 1) * self.stride

    def _distances(self, among: tuple[int, ...]) -> list[int]:
        return [distance for distance in among if distance & self._bits]

    @property
    def _in_row(self) -> list[int]:
        return self._distances((1, 2, 4, 8))

    @property
    def _across_rows(self) -> list[int]:
        return self._distances((ROW, 2 * ROW))

    def _over_whole_clusters(self, total: Value) -> Value:
        """A butterfly."""
        for distance in self._in_row:
            total = self.combine(_dpp.exchanged(total, distance, quads_agree=self.stride == 1), total)
        if self.stride > 1 or not self._across_rows:
            for distance in self._across_rows:
                total = self.combine(self._from_other_row(total, distance), total)
            return total
        if "dpp-row-bcast" in self.has:
            total = self.combine(_dpp.from_row_before(total), total)
            if self.size == 2 * ROW:
                return _by_half(*(_lanes.read_lane(total, _lane_number(last)) for last in (31, 63)))
            return _lanes.read_lane(self.combine(_dpp.from_half_before(total), total), _lane_number(63))
        total = self.combine(self._from_other_row(total, ROW), total)
        if self.size == 2 * ROW:
            return total
        return self.combine(*(_lanes.read_lane(total, _lane_number(first)) for first in (0, 32)))

    def _over_first_lanes(self, total: Value, count: Value) -> Value:
        """Lanes 0 to `count - 1` are active. A tree leads to each cluster's first lane, in order, and back."""
        lane = _lanes.lane_id()

        def has_partner(distance: int) -> Value:
            return b.compare("ult", b.arith("addi", lane, distance), count)

        for distance in self._in_row:
            if self.combine.has_identity:
                total = self.combine(_dpp.from_above(total, distance, self.combine.identity()), total)
            else:
                total = self.combine.where(has_partner(distance), total, _dpp.from_above(total, distance, total))
        if self.stride == 1 and self._across_rows:
            totals = [self._over_rows(total, first, count) for first in range(0, self.wave, self.size)]
            return totals[0] if self.size == self.wave else _by_half(*totals)
        for distance in self._across_rows:
            total = self.combine.where(has_partner(distance), total, self._from_other_row(total, distance))
        for distance in self._across_rows:
            is_lower = b.compare("eq", b.arith("andi", lane, distance), 0)
            total = b.select(is_lower, total, self._from_other_row(total, distance))
        return _dpp.from_first(total, self._bits)

    def _over_rows(self, row_totals: Value, first: int, count: Value) -> Value:
        total = _lanes.read_lane(row_totals, _lane_number(first))
        for start in map(_lane_number, range(first + ROW, first + self.size, ROW)):
            total = self.combine.where(b.compare("ult", start, count), total, _lanes.read_lane(row_totals, start))
        return total

    def _from_other_row(self, source: Value, distance: int) -> Value:
        """Lane `n` reads `n ^ distance`. It gets anything if that is not active."""
        if distance == ROW and "permlanex16" in self.has:
            return _dpp.rows_exchanged(source)
        if distance == ROW and "permlane16-swap" in self.has:
            return _dpp.rows_swapped(source)

        def shuffle(word: Value) -> Value:
            operands = [word, _lane_number(distance), _lane_number(self.wave)]
            mode = ir.Attribute.parse("#gpu<shuffle_mode xor>")
            return ops.results(b.create("gpu.shuffle", [word.type, b.integer(1)], operands, mode=mode))[0]

        return _lanes.by_words(shuffle, source)

    def _lane_by_lane(self, source: Value, active: Value) -> Value:
        """DPP cannot pass a value on through a lane that is not active."""
        own = _lanes.lane_id()

        def is_fellow(lane: Value) -> Value:
            return b.compare("eq", b.arith("andi", b.arith("xori", lane, own), (self.wave - 1) & ~self._bits), 0)

        def add(lane: Value, total: Value) -> b.Values:
            return [self.combine.where(is_fellow(lane), total, _lanes.read_lane(source, lane))]

        def add_or_start(lane: Value, total: Value, started: Value) -> b.Values:
            item, wanted = _lanes.read_lane(source, lane), is_fellow(lane)
            added = b.branch(wanted, [total.type], lambda: [self.combine.onto(total, started, item)], lambda: [total])
            return [*added, b.arith("ori", started, wanted)]

        if self.combine.has_identity:
            return _lanes.over_lanes(active, [self.combine.identity()], add)[0]
        return _lanes.over_lanes(active, [source, b.constant(0, b.integer(1))], add_or_start)[0]


def _lane_number(number: int) -> Value:
    return b.constant(number, b.integer(32))


def _count(lanes: Value) -> Value:
    return b.resize(b.value("math.ctpop", lanes.type, lanes), b.integer(32))


def _by_half(lower: Value, upper: Value) -> Value:
    return b.select(b.compare("ult", _lanes.lane_id(), 2 * ROW), lower, upper)
