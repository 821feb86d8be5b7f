"""Finds accesses by different waves to one place with nothing to order them, and reads of unwritten LDS.

Each word remembers its last writer and two of its readers, as stamps. Two accesses are ordered if one wave makes both,
if their block passes a barrier in between, or if both blocks run an atomic in between, as with a lock or a counter.
"""

import numpy as np

from rocdl_build.protocol import Place
from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim.errors import Fault
from rocdl_build.runtime.sim.threads import Threads

# A stamp, from its low bits up: the wave's number, whether the access is atomic, the op's site, and the time.
_WAVE_MASK, _ATOMIC = 2**26 - 1, 2**26
_SITE_SHIFT, _SITES, _TIME_SHIFT = 27, 2**11, 38


class Shadow:
    """Its arrays start as untouched pages, so a word that nothing reads or writes costs no memory."""

    def __init__(self, words: int, needs_writing: bool) -> None:
        self._needs_writing, self._is_written, self._is_read = needs_writing, False, False
        self._writer, self._reader, self._other_reader = (np.zeros(words, np.uint64) for _ in range(3))

    def refine(self, factor: int, words: int) -> None:
        """For when words become smaller."""
        finer = []
        for stamps, is_used in (
            (self._writer, self._is_written),
            (self._reader, self._is_read),
            (self._other_reader, self._is_read),
        ):
            finer.append(np.zeros(words, np.uint64))
            if is_used:
                finer[-1][: len(stamps) * factor] = np.repeat(stamps, factor)
        self._writer, self._reader, self._other_reader = finer

    def check_written(self, access: "Access") -> None:
        if self._needs_writing and not (writers := self._writer[access.words]).all():
            raise Fault(
                f"read of unwritten LDS: no thread has written this part of {access.region}",
                access.thread(writers == 0),
            )

    def read(self, access: "Access") -> None:
        self.check_written(access)
        if self._is_written:
            access.check(self._writer[access.words], "read", "write")
        self._is_read = True
        # NumPy keeps the last of several values for one index, so this notes the lowest wave and the highest.
        for order in (slice(None, None, -1), slice(None)):
            self._note_readers(access, access.words[order], access.stamps[order])

    def _note_readers(self, access: "Access", words: Array, stamps: Array) -> None:
        last, other = self._reader[words], self._other_reader[words]
        # No barrier will ever order a reader of another block, so such a one is kept.
        is_kept = (other != 0) & (access.block_of(other) != access.block_of(stamps))
        is_displaced = (last != 0) & ((last ^ stamps) & _WAVE_MASK != 0) & ~is_kept
        self._other_reader[words] = np.where(is_displaced, last, other)
        self._reader[words] = stamps

    def write(self, access: "Access", changes: Array) -> None:
        """Call before the write. Writing what is there already cannot change what another writer leaves."""
        if self._is_written:
            access.check(np.where(changes, self._writer[access.words], 0), "write", "write")
        if self._is_read:
            access.check(self._reader[access.words], "write", "read")
            access.check(self._other_reader[access.words], "write", "read")
        self._is_written = True
        self._writer[access.words] = access.stamps

    def written(self, access: "Access", lost: Array) -> None:
        """Call after the write, with the words whose value another thread's replaced at once."""
        if lost.any():
            access.check(np.where(lost, self._writer[access.words], 0), "write", "write")


class Access:
    """One op's words in one region, flat, each with its thread."""

    def __init__(self, threads: Threads, place: Place, region: str, words: Array, by: Array, is_atomic: bool) -> None:
        self._threads, self._dispatch = threads, threads.dispatch
        self.region, self.words, self._by = region, words, by
        site = min(self._dispatch.sites.setdefault(place, len(self._dispatch.sites)), _SITES - 1)
        mark = self._dispatch.clock << _TIME_SHIFT | site << _SITE_SHIFT | (_ATOMIC if is_atomic else 0)
        self.stamps = threads.wave_number[by] | np.uint64(mark)

    def thread(self, where: Array) -> int:
        return int(self._by[np.argmax(where)])

    def block_of(self, stamps: Array) -> Array:
        return ((stamps & _WAVE_MASK) - 1) // self._dispatch.waves_per_block

    def check(self, earlier: Array, doing: str, done: str) -> None:
        suspects = np.flatnonzero((earlier != 0) & ((earlier ^ self.stamps) & _WAVE_MASK != 0))
        if not len(suspects):
            return
        theirs, ours, by = earlier[suspects], self.stamps[suspects], self._by[suspects]
        then, their_block, our_block = theirs >> _TIME_SHIFT, self.block_of(theirs), self.block_of(ours)
        synchronised = self._dispatch.synchronised
        is_safe = (their_block == our_block) & (then < self._threads.barrier_time[by])
        is_safe |= (then < synchronised[their_block]) & (then < synchronised[our_block])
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
        return Fault(f"race on {self.region}: this {doing} and a {done} by {other}{where}", thread, advice)
