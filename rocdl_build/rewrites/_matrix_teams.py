"""Chooses how many lanes share a matrix: the whole wave, or 32 where the code is written for warps."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _effects, _lanes
from rocdl_build.rewrites import _matrices as mma
from rocdl_build.rewrites._agreement import WARP, Agreement
from rocdl_build.rewrites._launch import launches
from rocdl_build.rewrites._sizes import Sizes, known
from rocdl_build.rewrites.trap_on_assert import trap_unless
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Value

_WAY_OUT = (
    "give the kernel a known_block_size of whole waves, and tell them apart by gpu.subgroup_id or by what "
    "gpu.subgroup_broadcast gives"
)


class Objection(msgspec.Struct, frozen=True):
    """Why some number of lanes cannot share the matrices."""

    op: Op
    cause: str


class Entry(msgspec.Struct, frozen=True):
    """A kernel, or another function that nothing calls."""

    function: Op
    # Its ops, and those of the functions that it reaches.
    members: list[Op]
    # None if the function does not say.
    block: list[int] | None
    # The constant blocks of the source's own launches of it.
    launched: list[list[int]]

    @classmethod
    def of(cls, function: Op) -> Entry:
        module = ops.parent(function)
        names = (ops.symbol(module), ops.symbol(function))
        blocks = [Sizes.of(each).block for each in launches(ops.parent(module)) if each.names == names]
        launched = [[extent or 0 for extent in block] for block in blocks if None not in block]
        block = _lanes.known_block(function)
        if block is None and "rocdl.reqd_work_group_size" in function.attributes:
            block = ops.integer_array(function, "rocdl.reqd_work_group_size")
        return cls(function, [op for each in reached(function) for op in ops.walk(each)], block, launched)

    def named(self, *names: str) -> list[Op]:
        return [op for op in self.members if op.name in names]

    def objection(self, agreement: Agreement, collective: Sequence[tuple[Op, Sequence[Value]]]) -> Objection | None:
        """`collective` has ops that a team runs together, each with the operands that it must agree on."""
        lanes = agreement.lanes
        for op, _ in collective[:1]:
            for threads in map(math.prod, [self.block] if self.block else self.launched):
                if threads % lanes:
                    return Objection(op, f"the block has {threads} threads, which is no multiple of {lanes}")
        for op, operands in collective:
            if not agreement.on_reaching(op):
                return Objection(op, f"{lanes} neighbouring threads may not all reach {op.name}")
            if not agreement.on(*operands):
                return Objection(op, f"{lanes} neighbouring threads may give {op.name} different operands")
        for x, *_ in self.launched if agreement.relies_on_x else ():
            if x % lanes:
                return Objection(
                    collective[0][0], f"the block has {x} threads along x, which is no multiple of {lanes}"
                )
        return None


def reached(function: Op) -> list[Op]:
    """The function, and those that it calls or takes the address of."""
    others = {ops.symbol(op): op for op in ops.children(ops.parent(function)) if op.name in _effects.FUNCTIONS}
    found = [others.pop(ops.symbol(function))]
    for caller in found:
        for op in ops.walk(caller):
            name = ops.attribute(op, "value") if op.name == "func.constant" else _effects.callee(op)
            if name in others:
                found.append(others.pop(name))
    return found


def entries_of(module: Op) -> list[Entry]:
    functions = [op for op in ops.children(module) if op.name in _effects.FUNCTIONS]
    called = {ops.symbol(callee) for function in functions for callee in reached(function)[1:]}
    return [Entry.of(function) for function in functions if ops.symbol(function) not in called]


def choose(entries: Sequence[Entry], wave: int) -> Objection | None:
    """None for whole waves, or else why it is 32 lanes. Makes each kernel trap if its launch does not suit that."""
    objection = _settle(entries, wave, wave)
    if objection is None:
        return None
    if last := objection if wave == WARP else _settle(entries, WARP, wave):
        raise Refusal(last.op, f"{last.cause}, and they share each matrix; {_WAY_OUT}")
    for entry in entries:
        _require_written_for_warps(entry, wave, objection)
    return objection


def _settle(entries: Sequence[Entry], lanes: int, wave: int) -> Objection | None:
    agreements = [Agreement(lanes, wave, entry.block) for entry in entries]
    for entry, agreement in zip(entries, agreements, strict=True):
        collective = [(op, ops.operands(op)) for op in entry.named(*mma.COLLECTIVE)]
        if objection := entry.objection(agreement, collective):
            return objection
        if lanes > WARP and (op := next(_beyond_own(entry, lanes), None)) is not None:
            return Objection(op, f"{op.name} counts more elements than each of {lanes} lanes has")
    for entry, agreement in zip(entries, agreements, strict=True):
        if entry.block is None and ops.is_kernel(entry.function) and (users := entry.named(*mma.OPS)):
            _guard(entry.function, users[0], lanes, agreement.relies_on_x)
    return None


def _guard(kernel: Op, first: Op, lanes: int, along_x: bool) -> None:
    with ir.InsertionPoint.at_block_begin(ops.body(kernel)), first.location:
        threads = _lanes.extent(kernel, 0) if along_x else _lanes.thread_count(kernel)
        cause = f"the matrix ops need a multiple of {lanes} threads {'along x' if along_x else 'in a block'}"
        is_whole = b.compare("eq", b.arith("remui", threads, lanes), 0)
        trap_unless(is_whole, f"{cause}; launch that, or give the kernel a known_block_size", first.location)


def _beyond_own(entry: Entry, lanes: int) -> Iterator[Op]:
    """The thread-local ops whose index shows that they are written for fewer lanes."""
    for op in entry.named(*mma.THREAD_LOCAL):
        matrix, highest = mma.matrices_of(op)[0], _highest(ops.operands(op)[-1])
        if highest is not None and highest >= matrix.rows * matrix.columns // lanes:
            yield op


def _highest(index: Value) -> int | None:
    """Of a constant, or of the counter of a loop with constant bounds."""
    if b.producer(index) is not None:
        return known(index)
    argument: ir.BlockArgument[ir.Type] = ir.BlockArgument(index)
    loop = argument.owner.owner.operation
    if loop.name != "scf.for" or argument.arg_number:
        return None
    start, stop, step = map(known, ops.operands(loop)[:3])
    return None if start is None or stop is None or not step else max(range(start, stop, step)[-1:], default=None)


def _require_written_for_warps(entry: Entry, wave: int, objection: Objection) -> None:
    """Code that counts a thread's elements for the whole wave would miss half of them."""
    local = entry.named(*mma.THREAD_LOCAL)
    blocks = [entry.block] if entry.block else entry.launched
    is_one_warp = bool(blocks) and all(math.prod(block) == WARP for block in blocks)
    is_for_warps = is_one_warp or next(_beyond_own(entry, wave), None) is not None
    if local and (entry.named("gpu.subgroup_size") or not is_for_warps):
        cause = f"{local[0].name} may count on {wave} lanes, but only {WARP} share a matrix, since {objection.cause}"
        raise Refusal(local[0], f"{cause}; {_WAY_OUT}")
