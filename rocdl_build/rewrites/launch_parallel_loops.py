"""Makes a launch of each outermost scf.parallel of the host."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from rocdl_build.rewrites import _block_work, _host, _mapping, _parallel
from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._block_work import Block
from rocdl_build.rewrites._parallel import Nest
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value
from rocdl_build.worker.warning import warn


class LaunchParallelLoops(Rewrite, frozen=True):
    # The most threads in a block, which always has a multiple of the widest wave.
    block_size: int
    widest_wave: int
    # A kernel steps through whatever does not fit this.
    largest_grid: int
    # An inner loop that is shorter than this is not worth a block.
    shortest_row: int
    # A reduction with nothing else to share out is cut in parts, each with at least this many terms for a thread.
    most_parts: int
    terms_per_thread: int
    # Names or globs of the ops that keep a loop on the CPU.
    host_ops: tuple[str, ...]

    def triggers(self) -> Sequence[str]:
        return ("scf.parallel",)

    def apply(self, top: Op) -> None:
        for function in _host.functions(top):
            self._visit(function, top)

    def _visit(self, holder: Op, top: Op) -> None:
        for op in ops.children(holder):
            if _host.is_placed(op):
                continue
            if op.name != "scf.parallel":
                self._visit(op, top)
            elif _mapping.mapped_loops(op):
                warn(op, "this loop runs serially on the CPU, since it holds a mapped loop; give it a mapping too")
            elif obstacle := _host.obstacle(op, top, self.host_ops):
                warn(op, f"this loop runs serially on the CPU, since it {obstacle}")
                self._visit(op, top)
            else:
                # A kernel that named a global would get one of its own.
                for fetch in ops.find(op, "memref.get_global"):
                    fetch.move_before(op)
                self._launch(_with_results_stored(op) if ops.results(op) else op)

    def _launch(self, loop: Op) -> None:
        nest = Nest.of(loop)
        if nest.fixed_count == 1:
            self._reduce_in_parts(nest)
        if self._is_worth_a_block(nest):
            self._block_for_each(nest)
            return
        if nest.fixed_count == 1 and any(map(self._is_long, ops.walk(nest.loops[-1])[1:])):
            warn(loop, "this runs serially, in one thread of the device")
        self._thread_for_each(nest)

    def _is_long(self, op: Op) -> bool:
        if op.name != "scf.parallel":
            return op.name in _host.SERIAL_LOOPS
        count = Nest.of(op).fixed_count
        return count is None or count >= self.shortest_row

    def _is_worth_a_block(self, nest: Nest) -> bool:
        """It is if that lets neighbouring threads touch neighbouring memory, or if threads would be too few."""
        if not _block_work.can_share(nest.members):
            return False
        rows = _block_work.inner_loops(nest.members)
        if nest.fixed_count is not None and nest.fixed_count < self.shortest_row:
            return nest.fixed_count == 1 or any(map(self._is_long, rows))
        by_outer = _parallel.derived_from(nest.indices)
        for row in rows:
            by_inner = _parallel.derived_from(Nest.of(row).indices)
            accesses = [op for op in ops.walk(row) if by_inner.intersection(ops.operands(op))]
            if any(_parallel.fastest_index(op) in by_outer for op in accesses):
                return False
        return any(map(self._is_long, rows))

    def _threads_for(self, count: int | None) -> int:
        if count is None:
            return self.block_size
        return min(self.block_size, math.ceil(max(count, 1) / self.widest_wave) * self.widest_wave)

    def _thread_for_each(self, nest: Nest) -> None:
        threads = self._threads_for(nest.fixed_count)
        self._replace(nest, threads, threads, lambda iteration, _: nest.unwrap(iteration))

    def _block_for_each(self, nest: Nest) -> None:
        threads = max(self._threads_for(Nest.of(row).fixed_count) for row in _block_work.inner_loops(nest.members))
        self._replace(nest, threads, 1, lambda iteration, thread: Block(thread, threads).share(nest.unwrap(iteration)))

    def _replace(self, nest: Nest, threads: int, per_block: int, work: Callable[[Value, Value], object]) -> None:
        """By a launch whose blocks each take `per_block` iterations. `work` gets an iteration and the thread."""
        loop, fixed = nest.loops[0], nest.fixed_count
        with b.before(loop):
            count, one = nest.count(), b.constant(1, b.index())
            blocks = _host.grid_size(_divided_up(count, per_block), self.largest_grid)
            launch = _host.new_launch([blocks, one, one], [b.constant(threads, b.index()), one, one])
        block, _, _, thread, _, _, grid, *_ = ops.body(launch).arguments

        def step(iteration: Value) -> b.Values:
            work(iteration, thread)
            return []

        with b.before(ops.children(launch)[-1]):
            first = block if per_block == 1 else b.arith("addi", b.arith("muli", block, per_block), thread)
            if fixed is None or fixed > self.largest_grid * per_block:
                b.counted_loop(first, count, [], step, stride=b.arith("muli", grid, per_block))
            elif fixed % per_block or not fixed:
                b.branch(b.compare("ult", first, count), [], lambda: step(first))
            else:
                step(first)
        loop.erase()

    def _reduce_in_parts(self, whole: Nest) -> None:
        """A long reduction that a lone iteration starts with gets a launch ahead of it, and only sums up its parts."""
        working = [op for op in whole.members if _parallel.touches_memory(op) or op.name == "scf.parallel"]
        if not working or working[0].name != "scf.parallel" or not ops.results(working[0]):
            return
        loop, outer, least = working[0], whole.loops[0], self.block_size * self.terms_per_thread
        nest = Nest.of(loop)
        if not _block_work.can_reduce(loop) or (nest.fixed_count is not None and nest.fixed_count <= least):
            return
        if not all(_parallel.hoisted(value, outer) for value in b.taken_from_outside(loop)):
            return
        combines = [_parallel.combining(loop, position) for position in range(len(ops.results(loop)))]
        with b.before(outer):
            count = nest.count()
            # No part is empty, since a region has no neutral value.
            length = b.arith("maxui", _divided_up(count, self.most_parts), least)
            parts = b.arith("ceildivui", count, length)
            totals = [b.allocate(ir.MemRefType.get([self.most_parts], each.type)) for each in ops.results(loop)]

            def terms(iteration: Value) -> b.Values:
                nest.unwrap(iteration)
                return ops.operands(_parallel.reduce_op(loop))

            def reduce_part(part: Value) -> b.Values:
                start = b.arith("muli", part, length)
                end = b.arith("minui", b.arith("addi", start, length), count)
                nothing = [b.poison(each.type) for each in ops.results(loop)]
                reduction = _parallel.build([end], terms, nothing, combines, starts=[start])
                for total, buffer in zip(ops.results(reduction), totals, strict=True):
                    b.create("memref.store", [], [total, buffer, part])
                return []

            first_stage = _parallel.build([parts], reduce_part)
        with b.before(loop):
            initial = _parallel.initial_values(loop)
            second = _parallel.build([parts], lambda part: [b.load(each, part) for each in totals], initial, combines)
        b.replace(loop, *ops.results(second))
        with b.after(outer):
            for buffer in totals:
                b.create("memref.dealloc", [], [buffer])
        self._block_for_each(Nest([first_stage]))


def _divided_up(count: Value, divisor: int) -> Value:
    fixed = b.constant_of(count)
    return b.arith("ceildivui", count, divisor) if fixed is None else b.constant(-(-fixed // divisor), b.index())


def _with_results_stored(loop: Op) -> Op:
    """A kernel has no results. Gives a loop of one iteration that stores them, for the host to load."""
    with b.before(loop):
        buffers = [b.allocate(ir.MemRefType.get([], result.type)) for result in ops.results(loop)]
        once = _parallel.build([b.constant(1, b.index())], lambda _: [])
        for result, buffer in zip(ops.results(loop), buffers, strict=True):
            result.replace_all_uses_with(b.load(buffer))
            b.create("memref.dealloc", [], [buffer])
    end = _parallel.reduce_op(once)
    loop.move_before(end)
    with b.before(end):
        for result, buffer in zip(ops.results(loop), buffers, strict=True):
            b.create("memref.store", [], [result, buffer])
    return once
