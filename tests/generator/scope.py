"""A region of a kernel that is being made: its MLIR text, and beside each op what that op means.

The meaning is a function of a `Block`, which is one block's threads, and a mask of those that run the op.
"""

from dataclasses import dataclass, field

import numpy as np
from generator.values import Value

# Which threads reach a region: all of the block, those that some scf.if lets in, or any at all.
TOGETHER, BRANCHED, APART = range(3)


@dataclass
class Block:
    number: int
    size: int
    wave_size: int
    # The kernel's arguments.
    given: np.ndarray
    seen: np.ndarray
    tally: np.ndarray
    values: dict = field(default_factory=dict)

    def __getitem__(self, value):
        return self.values[value.name]

    def __setitem__(self, value, array):
        self.values[value.name] = np.broadcast_to(value.type.fit(array), (self.size, max(value.type.length, 1)))

    @property
    def thread(self):
        return np.arange(self.size)

    @property
    def lane(self):
        return self.thread % self.wave_size

    @property
    def wave(self):
        return self.thread // self.wave_size


class Scope:
    def __init__(self, program, reach=TOGETHER, outer=None, depth=0):
        self.program, self.random, self.reach, self.depth = program, program.random, reach, depth
        self.lines, self.steps = [], []
        # The values in sight, those among them that all threads share, and cross-lane ops that can be said again.
        self.values = list(outer.values) if outer else []
        self.shared = list(outer.shared) if outer else []
        self.repeats = list(outer.repeats) if outer else []

    def inner(self, reach):
        return Scope(self.program, max(reach, self.reach), self, self.depth + 1)

    def new(self, kind):
        return Value(self.program.name("%v"), kind)

    def do(self, text, step=None):
        self.lines.append(text)
        if step:
            self.steps.append(step)

    def let(self, kind, text, meaning):
        """An op with one result. `meaning` gives that from the block and the mask."""
        result = self.new(kind)
        self.do(f"{result} = {text}", lambda block, mask: block.__setitem__(result, meaning(block, mask)))
        return result

    def index(self, value):
        name = self.program.name("%i")
        self.do(f"{name} = arith.index_castui {value} : {value.type} to index")
        return name

    def run(self, block, mask):
        if mask.any():
            for step in self.steps:
                step(block, mask)

    def __str__(self):
        return "\n".join(self.lines)
