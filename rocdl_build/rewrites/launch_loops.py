"""Puts each mapped loop of the host into a gpu.launch of a size that suits it. `spread-loops` does the rest."""

from __future__ import annotations

import math
from collections.abc import Sequence

from rocdl_build.rewrites import _accesses, _effects, _host, _mapping
from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._launch import memory_space
from rocdl_build.rewrites._mapping import BLOCK, LINEAR, THREAD, WAVE
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value
from rocdl_build.worker.warning import warn

_HOST_MEMORY = ("memref.alloc", "memref.alloca", "memref.get_global")


class LaunchLoops(Rewrite, frozen=True):
    # The loop steps through whatever does not fit these.
    largest_grid: tuple[int, int, int]
    largest_block: int
    # The threads for a loop whose length is not a constant, and those for one wave.
    usual_block: int
    widest_wave: int
    # Names or globs of the ops that a whole wave runs together.
    wave_ops: tuple[str, ...]
    # Names or globs of the ops that keep a loop on the CPU.
    host_ops: tuple[str, ...]
    # The memory spaces whose buffers move into the launch.
    on_chip: tuple[str, ...]
    # Whether the host's buffers are registered around the launch. A later step may see to them.
    register: bool = True

    def triggers(self) -> Sequence[str]:
        return _mapping.LOOPS

    def apply(self, top: Op) -> None:
        on_device = {op for holder in ops.find(top, "gpu.module", "gpu.launch") for op in _with_helpers(holder, top)}
        chosen, loops = [], _mapping.mapped_loops(top)
        # A loop that another one calls comes after it, wherever its function stands.
        for loop in sorted(loops, key=lambda each: -len(_with_helpers(each, top))):
            if loop in on_device:
                continue
            if obstacle := self._obstacle(loop, top):
                warn(loop, f"this mapped {loop.name} stays on the CPU, since it {obstacle}")
                continue
            on_device |= set(_with_helpers(loop, top))
            chosen.append(loop)
        for loop in loops:
            if loop not in on_device:
                del loop.attributes["mapping"]  # so that later steps see the host's code in it
        # Only now, since an op's hash changes with its operands.
        for loop in sorted(chosen, key=loops.index):
            self._launch(loop, top)

    def _obstacle(self, loop: Op, top: Op) -> str:
        if ops.results(loop):
            return "has results; let it write to a memref"
        return _host.obstacle(loop, top, self.host_ops)

    def _launch(self, loop: Op, top: Op) -> None:
        tables = [value for value in b.taken_from_outside(loop) if _host.is_constant_global(value, top)]
        of_host = [buffer for buffer in _of_the_host(loop, top) if buffer not in tables]
        with b.before(loop):
            grid, block = self._grid(loop), [b.constant(size, b.index()) for size in self._block(loop, top)]
            lent = [
                b.unranked(each) for each in of_host if self.register and memory_space(each.type) not in self.on_chip
            ]
            for buffer in lent:
                b.create("gpu.host_register", [], [buffer])
            launch = _host.new_launch(grid, block)
            for buffer in lent:
                b.create("gpu.host_unregister", [], [buffer])
        loop.move_before(ops.children(launch)[0])
        # So that the kernel knows its bounds and has its own tables, and does not take them as arguments.
        for value in b.taken_from_outside(loop):
            if (op := b.producer(value)) is not None and (op.name == "arith.constant" or value in tables):
                b.replace_inside(value, ops.result(op.clone(ip=ir.InsertionPoint(loop)).operation), loop)

    def _grid(self, loop: Op) -> list[Value]:
        grid = [b.constant(1, b.index())] * 3
        outside = b.taken_from_outside(loop)
        for each in reversed(_mapping.mapped_loops(loop)):
            if each != loop and any(operand not in outside for operand in ops.operands(each)):
                continue
            for axis, dimensions in _mapping.axes_of(each).items():
                if axis.level == BLOCK:
                    position = 0 if axis.direction == LINEAR else "xyz".index(axis.direction)
                    count = _mapping.product([_mapping.range_of(each, dimension).count for dimension in dimensions])
                    grid[position] = _host.grid_size(count, self.largest_grid[position])
        return grid

    def _block(self, loop: Op, top: Op) -> list[int]:
        wanted = [1, 1, 1]
        for each in _mapping.mapped_loops(loop):
            for axis, dimensions in _mapping.axes_of(each).items():
                if axis.level != BLOCK:
                    counts = [_mapping.fixed_count(each, dimension) for dimension in dimensions]
                    count = self.usual_block if None in counts else math.prod(filter(None, counts))
                    position = "xyz".index(axis.direction) if axis.level == THREAD and axis.direction != LINEAR else 0
                    wanted[position] = max(wanted[position], count * (self.widest_wave if axis.level == WAVE else 1))
        if self._needs_whole_waves(loop, top):
            wanted[0] += -wanted[0] % (self.widest_wave // math.gcd(self.widest_wave, wanted[1] * wanted[2]))
        block: list[int] = []
        for size in wanted:
            block.append(min(size, self.largest_block // math.prod(block)))
        return block

    def _needs_whole_waves(self, loop: Op, top: Op) -> bool:
        by_threads = [
            each
            for each in _mapping.mapped_loops(loop)
            if any(axis.level not in (BLOCK, WAVE) for axis in _mapping.axes_of(each))
        ]
        of_one_thread = {op for each in by_threads for op in _with_helpers(each, top)}
        names = [op.name for op in _with_helpers(loop, top) if op not in of_one_thread]
        return bool(ops.matching(names, self.wave_ops))


def _with_helpers(holder: Op, top: Op) -> list[Op]:
    return ops.walk(holder) if holder.name == "gpu.module" else _effects.with_callees(holder, top)


def _of_the_host(loop: Op, top: Op) -> list[Value]:
    """The buffers that the loop uses, that are the host's own, and that nothing registers with the device."""
    registered = [ops.operands(op)[0] for op in ops.find(top, "gpu.host_register")]
    known = {origin for buffer in registered for origin in _accesses.origins(buffer)}
    found: dict[Value, Value] = {}
    for buffer in _accesses.memrefs(b.taken_from_outside(loop)):
        for origin in _accesses.origins(buffer):
            maker = b.producer(origin)
            if maker is not None and maker.name in _HOST_MEMORY and origin not in known:
                is_in_reach = ops.is_inside(loop, ops.parent(maker))
                found.setdefault(origin, origin if is_in_reach else buffer)
    return list(dict.fromkeys(found.values()))
