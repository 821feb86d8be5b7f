"""The threads that run together: some whole blocks of a grid, each padded to whole waves."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from rocdl_build.protocol import Place, RunSettings
from rocdl_build.runtime.device import Array, Launch
from rocdl_build.runtime.sim.values import spread
from rocdl_build.spec.chips import Chip

if TYPE_CHECKING:
    from rocdl_build.runtime.sim.memory import Memory

# As a fence names them.
LOCAL, GLOBAL = MEMORIES = ("local", "global")


class Active:
    """The threads that run an op."""

    def __init__(self, mask: Array) -> None:
        self.mask, self.count = mask, int(np.count_nonzero(mask))

    @functools.cached_property
    def numbers(self) -> Array:
        return np.flatnonzero(self.mask)

    def pick(self, value: Array) -> Array:
        """These threads' rows of a value."""
        rows = spread(value, len(self.mask))
        return rows if self.count == len(self.mask) else rows[self.numbers]

    def place(self, rows: Array) -> Array:
        """The reverse of `pick`. The other threads get zero."""
        if self.count == len(self.mask):
            return rows
        value = np.zeros((len(self.mask), *rows.shape[1:]), rows.dtype)
        value[self.numbers] = rows
        return value


class Handovers:
    """When each wave, or each block, last met another in atomics on one address."""

    def __init__(self, count: int) -> None:
        # The time of its latest atomic that another has seen, and of its latest that saw another's.
        self.released, self.acquired = np.zeros(count, np.uint64), np.zeros(count, np.uint64)

    def note(self, givers: Array, given_at: Array, takers: Array, now: int) -> None:
        np.maximum.at(self.released, givers, given_at)
        self.acquired[takers] = now

    def order(self, earlier: Array, then: Array, later: Array) -> Array:
        return np.asarray((then < self.released[earlier]) & (then < self.acquired[later]))


@dataclass
class Dispatch:
    """What all batches of one launch share."""

    launch: Launch
    chip: Chip
    wave: int
    settings: RunSettings
    # The bytes of stack that the code object gives each thread.
    scratch: int
    # "file:line" in the source.
    show_place: Callable[[Place], str]
    # Ticks at each barrier and atomic.
    clock: int = 1
    # The places of the ops that have touched memory, numbered.
    sites: dict[Place, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.waves_per_block = -(-math.prod(self.launch.block) // self.wave)
        self.blocks = math.prod(self.launch.grid)
        self.between_waves = Handovers(self.blocks * self.waves_per_block)
        self.between_blocks = Handovers(self.blocks)

    def show_block(self, number: int) -> str:
        return f"block {tuple(map(int, coordinates(number, self.launch.grid)))}"


class Threads:
    memory: "Memory"

    def __init__(self, dispatch: Dispatch, blocks: range) -> None:
        self.dispatch, self.blocks = dispatch, blocks
        self.chip, self.wave, self.checks = dispatch.chip, dispatch.wave, dispatch.settings.checks
        self.per_block = dispatch.waves_per_block * self.wave
        self.count = len(blocks) * self.per_block
        numbers = np.arange(self.count)
        # Within the batch, within the block, and within the wave.
        self.block, self.in_block = np.divmod(numbers, self.per_block)
        self.lane = numbers % self.wave
        # Within the grid, from 1.
        self.wave_number = (numbers // self.wave + blocks.start * dispatch.waves_per_block + 1).astype(np.uint64)
        self.active = Active(self.in_block < math.prod(dispatch.launch.block))
        # For each thread, how many barriers it has passed, and when the last that orders each memory.
        # For each block, the most that a thread has passed, and where that was.
        self.barriers_passed = np.zeros(self.count, np.int64)
        self.barrier_time = {memory: np.zeros(self.count, np.uint64) for memory in MEMORIES}
        self.block_barriers = np.zeros(len(blocks), np.int64)
        self.last_barrier: list[Place] = [("", 0, 0)] * len(blocks)
        # What the next barrier orders. A fence just before it can make that less.
        self.fenced: tuple[str, ...] = MEMORIES
        self.depth = 0
        # For each thread, the printf that it is putting together.
        self.messages: dict[int, tuple[bytes, list[int]]] = {}

    def by_wave(self, value: Array) -> Array:
        """With an axis for the waves and one for their lanes."""
        return spread(value, self.count).reshape(-1, self.wave, *value.shape[1:])

    def show(self, thread: int) -> str:
        position = tuple(map(int, coordinates(self.in_block[thread], self.dispatch.launch.block)))
        return f"{self.dispatch.show_block(self.blocks[self.block[thread]])}, thread {position}"


def coordinates(number: Array | int, sizes: tuple[int, int, int]) -> tuple[Array, ...]:
    """x varies fastest."""
    rest, x = np.divmod(number, sizes[0])
    z, y = np.divmod(rest, sizes[1])
    return x, y, z
