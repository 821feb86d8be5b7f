"""Lets the threads of a block do one iteration of a parallel loop together, by sharing out the loops in it."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _host, _parallel
from rocdl_build.rewrites._accesses import Accesses
from rocdl_build.rewrites._associative import Associative, associative_in
from rocdl_build.rewrites._parallel import Combine, Nest
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value


def inner_loops(members: Sequence[Op]) -> list[Op]:
    return [op for op in members if op.name == "scf.parallel"]


def can_share(members: Sequence[Op]) -> bool:
    """Up to the last loop, every thread does what only reads. After it, the first thread does all."""
    loops = inner_loops(members)
    if not loops:
        return False
    for op in members[: members.index(loops[-1])]:
        if op.name == "scf.parallel":
            if not all(_combiners(op)):
                return False
        elif ops.find(op, "memref.alloc", "memref.alloca") or (_parallel.accesses_in(op).writes and ops.results(op)):
            return False
    return can_reduce(loops[-1])


def can_reduce(loop: Op) -> bool:
    """The region of a gpu.all_reduce combines numbers, and can use nothing from outside."""
    makers = map(b.producer, _host.captured(_parallel.reduce_op(loop)))
    if not all(op is not None and op.name == "arith.constant" for op in makers):
        return False
    return all(isinstance(result.type, ir.IntegerType | ir.FloatType | ir.IndexType) for result in ops.results(loop))


def _combiners(loop: Op) -> list[Associative | None]:
    return [associative_in(region) for region in ops.regions(_parallel.reduce_op(loop))]


class Block(msgspec.Struct, frozen=True):
    thread: Value
    size: int

    def share(self, members: Sequence[Op]) -> None:
        end = members.index(inner_loops(members)[-1]) + 1
        pieces = [[op] for op in members[:end]] + [list(members[end:])] * bool(members[end:])
        accesses = [_parallel.accesses_in(*piece) for piece in pieces]
        pending = Accesses()
        for piece, own in zip(pieces, accesses, strict=True):
            with b.before(piece[0]):
                if own.writes & (pending.reads | pending.writes) or own.reads & pending.writes:
                    b.create("gpu.barrier")
                    pending = Accesses()
                pending = Accesses(pending.reads | own.reads, pending.writes | own.writes)
                if piece[0].name == "scf.parallel":
                    self._spread(piece[0])
                elif own.writes or piece is pieces[-1]:
                    self._in_first_thread(piece)

    def _in_first_thread(self, piece: Sequence[Op]) -> None:
        b.branch(b.compare("eq", self.thread, 0), [], tuple)
        end = ops.children(b.previous(piece[0]))[0]
        for op in piece:
            op.move_before(end)

    def _spread(self, loop: Op) -> None:
        nest, known = Nest.of(loop), _combiners(loop)
        combines = [_parallel.combining(loop, position) for position in range(len(known))]
        count, initial = nest.count(), _parallel.initial_values(loop)
        empty = [each.neutral() if each else b.poison(start.type) for each, start in zip(known, initial, strict=True)]

        def step(iteration: Value, *totals: Value) -> b.Values:
            nest.unwrap(iteration)
            terms = ops.operands(_parallel.reduce_op(loop))
            return [
                combine(total, term) if each else _unless(b.compare("eq", iteration, self.thread), combine, total, term)
                for each, combine, total, term in zip(known, combines, totals, terms, strict=True)
            ]

        totals = b.counted_loop(self.thread, count, empty, step, stride=self.size)
        results = [
            _with_start(each.combine, start, _all_reduce(total, each))
            if each
            else self._reduce_by_region(combine, start, total, count)
            for each, combine, start, total in zip(known, combines, initial, totals, strict=True)
        ]
        b.replace(loop, *results)

    def _reduce_by_region(self, combine: Combine, start: Value, total: Value, count: Value) -> Value:
        """With no neutral value, threads that had no iteration stay out, and do not get the result."""
        # gpu.all_reduce takes no index.
        kind = b.integer(64) if total.type == b.index() else total.type

        def over_threads() -> b.Values:
            op = ir.Operation.create("gpu.all_reduce", [kind], [b.resize(total, kind)], regions=1)
            pair = b.add_block(op, 0, [kind] * 2)
            with ir.InsertionPoint(pair):
                left, right = (b.resize(each, total.type) for each in pair.arguments)
                b.create("gpu.yield", [], [b.resize(combine(left, right), kind)])
            _host.make_self_contained(op)
            return [_with_start(combine, start, b.resize(ops.result(op), total.type))]

        return b.branch(b.compare("ult", self.thread, count), [total.type], over_threads, lambda: [start])[0]


def _unless(is_first: Value, combine: Combine, total: Value, term: Value) -> Value:
    return b.branch(is_first, [term.type], lambda: [term], lambda: [combine(total, term)])[0]


def _all_reduce(total: Value, combiner: Associative) -> Value:
    kind = ir.Attribute.parse(f"#gpu<all_reduce_op {combiner.kind}>")
    attributes = {"op": kind, "uniform": ir.UnitAttr.get()}
    return ops.result(ir.Operation.create("gpu.all_reduce", [total.type], [total], attributes, regions=1))


def _with_start(combine: Combine, start: Value, total: Value) -> Value:
    """A loop that starts from poison has no start."""
    maker = b.producer(start)
    return total if maker is not None and maker.name == "ub.poison" else combine(start, total)
