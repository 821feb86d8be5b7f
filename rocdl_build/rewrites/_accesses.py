"""Which buffers some ops read and write, and who else can see those buffers."""

from __future__ import annotations

from collections.abc import Iterable

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _divergence, _effects
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

PRIVATE, WORKGROUP, GLOBAL = "private", "workgroup", "global"


class Buffer(msgspec.Struct, frozen=True):
    # The value that brings it into being, or its name if several can.
    identity: Value | str
    space: str


# What ops that take no memref change, such as a printf.
OUTSIDE_WORLD = Buffer("", GLOBAL)


class Accesses(msgspec.Struct):
    reads: set[Buffer] = set()
    writes: set[Buffer] = set()

    def written(self, *spaces: str) -> set[Buffer]:
        return {buffer for buffer in self.writes if buffer.space in spaces}


def memrefs(values: Iterable[Value]) -> list[Value]:
    return [value for value in values if isinstance(value.type, ir.MemRefType | ir.UnrankedMemRefType)]


def accesses_of(some: Iterable[Op]) -> Accesses:
    """Of the ops themselves. Those inside them, and in the functions that they call, count only if given too."""
    found = Accesses()
    for op in some:
        if _effects.is_in(op, "memory.views", "memory.untouched") or _defined_callee(op) is not None:
            continue
        if _effects.is_in(op, "memory.visible") or _effects.is_opaque_call(op):
            found.writes.add(OUTSIDE_WORLD)
        for position, operand in enumerate(memrefs(ops.operands(op))):
            buffers = buffers_of(operand)
            only_reads = _effects.is_in(op, "memory.reads") or (_effects.is_in(op, "memory.copies") and position == 0)
            if not only_reads:
                found.writes |= buffers
            if only_reads or not _effects.is_in(op, "memory.writes", "memory.copies"):
                found.reads |= buffers
    return found


def buffers_of(memref: Value) -> set[Buffer]:
    return {_buffer(origin) for origin in origins(memref)}


def _defined_callee(op: Op) -> Op | None:
    if not (name := _effects.callee(op)):
        return None
    members = ops.children(ops.enclosing(op, "gpu.module", "builtin.module"))
    return next((member for member in members if ops.symbol(member) == name and ops.has_body(member)), None)


def origins(memref: Value) -> list[Value]:
    """The allocations, globals and outermost arguments that it can be a view of."""
    seen, found = [memref], []
    for value in seen:
        if sources := _sources(value):
            seen += [source for source in dict.fromkeys(sources) if source not in seen]
        else:
            found.append(value)
    return found


def _sources(value: Value) -> list[Value]:
    op = b.producer(value)
    if op is None:
        argument: ir.BlockArgument[ir.Type] = ir.BlockArgument(value)
        op = argument.owner.owner.operation
        if op.name in _effects.FUNCTIONS and argument.owner == ops.body(op):
            calls = [] if op.name == "gpu.func" else _divergence.calls_of(op) or []
            return [ops.operands(call)[argument.arg_number] for call in calls]
    elif (callee := _defined_callee(op)) is not None:
        position = ops.results(op).index(value)
        return [ops.operands(end)[position] for end in ops.children(callee, "func.return")]
    elif not (ops.regions(op) or _effects.is_in(op, "memory.views") or op.name == "arith.select"):
        return []
    ends = [child for child in ops.children(op) if child.has_trait(ir.IsTerminatorTrait)]
    return memrefs(operand for each in (op, *ends) for operand in ops.operands(each))


def shares(values: Iterable[Value], some_origins: set[Value]) -> bool:
    """Whether a memref among the values can be a view of one of these."""
    own = {origin for each in memrefs(values) for origin in origins(each)}
    if own and some_origins and any(map(_is_loaded, own | some_origins)):
        return True
    return not set(map(_buffer, own)).isdisjoint(map(_buffer, some_origins))


def _is_loaded(origin: Value) -> bool:
    """From a memref of memrefs, and so it can be any buffer."""
    op = b.producer(origin)
    return op is not None and _effects.is_in(op, "memory.reads")


def is_private(memref: Value) -> bool:
    return all(_buffer(origin).space == PRIVATE for origin in origins(memref))


def _buffer(origin: Value) -> Buffer:
    op = b.producer(origin)
    space = WORKGROUP if b.is_workgroup_memory(origin.type) else GLOBAL
    if op is None:
        argument: ir.BlockArgument[ir.Type] = ir.BlockArgument(origin)
        function = argument.owner.owner.operation
        is_own = function.name == "gpu.func" and argument.arg_number >= len(ops.argument_types(function))
    elif op.name in ("memref.get_global", "gpu.dynamic_shared_memory"):
        return Buffer(f"{op.name} {ops.attribute(op, 'name')}", space)
    else:
        is_own = op.name in ("memref.alloc", "memref.alloca")
    return Buffer(origin, PRIVATE if is_own and space == GLOBAL else space)
