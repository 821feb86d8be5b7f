"""Finds accesses by different waves to one place with nothing to order them, and reads of unwritten LDS.

Each word remembers two of its writers and two of its readers, as stamps. Two accesses are ordered if one wave makes
both, if their block passes a barrier for that memory in between, or if in between both sides meet others in atomics on
one address, as at a lock or a counter.
"""

import numpy as np

from rocdl_build.protocol import Place
from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim.errors import Fault
from rocdl_build.runtime.sim.threads import GLOBAL, LOCAL, Threads

# A stamp, from its low bits up: the wave's number, whether the access is atomic, the op's site, and the time.
_WAVE_MASK, _ATOMIC = 2**26 - 1, 2**26
_SITE_SHIFT, _SITES, _TIME_SHIFT = 27, 2**11, 38


def _differ(stamps: Array, others: Array) -> Array:
    """Where there is a stamp, and it is another wave's."""
    return np.asarray((stamps != 0) & ((stamps ^ others) & _WAVE_MASK != 0))


def _wave_of(stamps: Array) -> Array:
    return (stamps & _WAVE_MASK) - 1


class Shadow:
    """Its arrays start as untouched pages, so a word that nothing reads or writes costs no memory."""

    def __init__(self, words: int, is_lds: bool) -> None:
        self._is_lds, self._is_written, self._is_read = is_lds, False, False
        self._has_other_writers = False
        self._writer, self._other_writer, self._reader, self._other_reader = (
            np.zeros(words, np.uint64) for _ in range(4)
        )

    def refine(self, factor: int, words: int) -> None:
        """For when words become smaller."""

        def finer(stamps: Array, is_used: bool) -> Array:
            result = np.zeros(words, np.uint64)
            if is_used:
                result[: len(stamps) * factor] = np.repeat(stamps, factor)
            return result

        self._writer = finer(self._writer, self._is_written)
        self._other_writer = finer(self._other_writer, self._has_other_writers)
        self._reader, self._other_reader = finer(self._reader, self._is_read), finer(self._other_reader, self._is_read)

    def _writers(self, access: "Access") -> list[Array]:
        found = [self._writer[access.words]] if self._is_written else []
        return [*found, self._other_writer[access.words]] if self._has_other_writers else found

    def check_written(self, access: "Access") -> None:
        if self._is_lds and not (writers := self._writer[access.words]).all():
            raise Fault(
                f"read of unwritten LDS: no thread has written this part of {access.region}",
                access.thread(writers == 0),
            )

    def read(self, access: "Access") -> None:
        self.check_written(access)
        for writers in self._writers(access):
            access.check(writers, "read", "write", self._is_lds)
            access.acquire_from(writers, self._is_lds)
        self._is_read = True
        # NumPy keeps the last of several values for one index, so this notes the lowest wave and the highest.
        for order in (slice(None, None, -1), slice(None)):
            self._note_readers(access, access.words[order], access.stamps[order])

    def _note_readers(self, access: "Access", words: Array, stamps: Array) -> None:
        last, other = self._reader[words], self._other_reader[words]
        # No barrier will ever order a reader of another block, so such a one is kept.
        is_kept = (other != 0) & (access.block_of(other) != access.block_of(stamps))
        is_displaced = _differ(last, stamps) & ~is_kept
        self._other_reader[words] = np.where(is_displaced, last, other)
        self._reader[words] = stamps

    def write(self, access: "Access", changes: Array) -> None:
        """Call before the write. Writing what is there already cannot change what another writer leaves."""
        earlier = self._writers(access)
        for writers in earlier:
            access.check(np.where(changes, writers, 0), "write", "write", self._is_lds)
        if self._is_read:
            access.check(self._reader[access.words], "write", "read", self._is_lds)
            access.check(self._other_reader[access.words], "write", "read", self._is_lds)
        self._is_written = True
        self._writer[access.words] = access.stamps
        last = self._writer[access.words]
        # A write that may still land later is not forgotten: one of the same value, or one of this same op.
        if earlier:
            self._keep_writers(access.words, earlier[0], ~changes & _differ(earlier[0], last))
        self._keep_writers(access.words, access.stamps, _differ(access.stamps, last))
        for writers in (*earlier, last):
            access.acquire_from(writers, self._is_lds)
        access.release_to(last, self._is_lds)

    def _keep_writers(self, words: Array, stamps: Array, where: Array) -> None:
        if where.any():
            self._has_other_writers = True
            self._other_writer[words[where][::-1]] = stamps[where][::-1]

    def written(self, access: "Access", lost: Array) -> None:
        """Call after the write, with the words whose value another thread's replaced at once."""
        if lost.any():
            access.check(np.where(lost, self._writer[access.words], 0), "write", "write", self._is_lds)


class Access:
    """One op's words in one region, flat, each with its thread."""

    def __init__(self, threads: Threads, place: Place, region: str, words: Array, by: Array, is_atomic: bool) -> None:
        self._threads, self._dispatch = threads, threads.dispatch
        self.region, self.words, self._by = region, words, by
        self._is_atomic = is_atomic
        if is_atomic:
            self._dispatch.clock += 1
        site = min(self._dispatch.sites.setdefault(place, len(self._dispatch.sites)), _SITES - 1)
        mark = self._dispatch.clock << _TIME_SHIFT | site << _SITE_SHIFT | (_ATOMIC if is_atomic else 0)
        self.stamps = threads.wave_number[by] | np.uint64(mark)

    def thread(self, where: Array) -> int:
        return int(self._by[np.argmax(where)])

    def block_of(self, stamps: Array) -> Array:
        return _wave_of(stamps) // self._dispatch.waves_per_block

    def acquire_from(self, writers: Array, is_lds: bool) -> None:
        if self._is_atomic:
            self._hand_over(writers, self.stamps, is_lds)

    def release_to(self, writers: Array, is_lds: bool) -> None:
        if self._is_atomic:
            self._hand_over(self.stamps, writers, is_lds)

    def _hand_over(self, givers: Array, takers: Array, is_lds: bool) -> None:
        have_met = _differ(givers, takers) & (givers & takers & _ATOMIC != 0)
        givers, takers, dispatch = givers[have_met], takers[have_met], self._dispatch
        dispatch.between_waves.note(_wave_of(givers), givers >> _TIME_SHIFT, _wave_of(takers), dispatch.clock)
        if not is_lds:
            across = self.block_of(givers) != self.block_of(takers)
            givers, takers = givers[across], takers[across]
            dispatch.between_blocks.note(
                self.block_of(givers), givers >> _TIME_SHIFT, self.block_of(takers), dispatch.clock
            )

    def check(self, earlier: Array, doing: str, done: str, is_lds: bool) -> None:
        suspects = np.flatnonzero(_differ(earlier, self.stamps))
        if not len(suspects):
            return
        theirs, ours, by = earlier[suspects], self.stamps[suspects], self._by[suspects]
        then, their_block, our_block = theirs >> _TIME_SHIFT, self.block_of(theirs), self.block_of(ours)
        is_safe = (their_block == our_block) & (then < self._threads.barrier_time[LOCAL if is_lds else GLOBAL][by])
        by_waves = self._dispatch.between_waves.order(_wave_of(theirs), then, _wave_of(ours))
        by_blocks = self._dispatch.between_blocks.order(their_block, then, our_block)
        is_safe |= np.where(their_block == our_block, by_waves, by_blocks)
        is_safe |= theirs & ours & _ATOMIC != 0
        if not is_safe.all():
            first = np.argmin(is_safe)
            raise self._race(int(theirs[first]), int(by[first]), doing, done)

    def _race(self, stamp: int, thread: int, doing: str, done: str) -> Fault:
        dispatch = self._dispatch
        block, wave = divmod((stamp & _WAVE_MASK) - 1, dispatch.waves_per_block)
        site = stamp >> _SITE_SHIFT & _SITES - 1
        where = f" at {dispatch.show_place(list(dispatch.sites)[site])}" if site < _SITES - 1 else ""
        is_same_block = block == self._threads.blocks[self._threads.block[thread]]
        other = f"wave {wave} of the same block" if is_same_block else dispatch.show_block(block)
        advice = "no barrier lies between them" if is_same_block else "blocks run in any order"
        if is_same_block and any(stamp >> _TIME_SHIFT < times[thread] for times in self._threads.barrier_time.values()):
            advice = "the barrier between them does not order this memory; a plain gpu.barrier does"
        return Fault(f"race on {self.region}: this {doing} and a {done} by {other}{where}", thread, advice)
