"""Puts each buffer that the host makes and a launch uses where the device can reach it.

One that only kernels touch becomes device memory. Any other is registered for as long as the function has it.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from rocdl_build.rewrites import _accesses, _flow, _host
from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._launch import memory_space
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Value

# They work on a buffer wherever it is.
_INDIFFERENT = ("memref.dim", "memref.rank", "memref.dealloc", "gpu.memcpy", "gpu.memset", "gpu.launch_func")


class PlaceBuffers(Rewrite, frozen=True):
    # The memory spaces whose buffers move into the launch.
    on_chip: tuple[str, ...]

    def triggers(self) -> Sequence[str]:
        return ("gpu.launch",)

    def apply(self, top: Op) -> None:
        for launch in ops.find(top, "gpu.launch"):
            _host.make_self_contained(launch, top)
        for function in _host.functions(top):
            _gather_globals(function, top)
        makers = _host.find(top, "memref.alloc", "memref.alloca", "memref.get_global")
        makers = [op for op in makers if memory_space(ops.result(op).type) not in self.on_chip]
        groups = [group for group in _groups(makers) if group.needs_placing]
        for group in groups:
            _require_one_kind_of_caller(group)
        # All are judged before any changes.
        for group, on_device in [(group, group.suits_the_device) for group in groups]:
            if on_device:
                _move_to_device(group)
            else:
                _register(group)


@dataclass(frozen=True)
class _Group:
    """Allocations that one value can stand for, so that one dealloc must suit them all."""

    makers: list[Op]
    uses: list[tuple[Value, Op]]

    def users(self, *names: str) -> list[Op]:
        found: list[Op] = []
        for _, user in self.uses:
            if user.name in names and not _is_in_launch(user) and user not in found:
                found.append(user)
        return found

    @property
    def needs_placing(self) -> bool:
        is_launched = any(_is_in_launch(user) for _, user in self.uses) or bool(self.users("gpu.launch_func"))
        return is_launched and not self.users("gpu.host_register")

    @property
    def suits_the_device(self) -> bool:
        if not all(op.name == "memref.alloc" and b.is_row_major(ops.result(op).type) for op in self.makers):
            return False
        freed = [origin for op in self.users("memref.dealloc") for origin in _accesses.origins(ops.operands(op)[0])]
        if any(maker is not None and maker.name in _flow.CALLS for maker in map(b.producer, freed)):
            return False
        return all(_is_in_launch(user) or user.name in _INDIFFERENT or _only_compares(user) for _, user in self.uses)


def _groups(makers: Sequence[Op]) -> list[_Group]:
    members: list[tuple[list[Op], set[Value]]] = []
    for maker in makers:
        own, aliases = [maker], set(_flow.aliases(ops.result(maker)))
        if maker.name == "memref.alloc":
            for other in [each for each in members if each[0][0].name == maker.name and each[1] & aliases]:
                members.remove(other)
                own, aliases = other[0] + own, other[1] | aliases
        members.append((own, aliases))
    return [_Group(own, [use for op in own for use in _flow.last_uses(ops.result(op))]) for own, _ in members]


def _is_in_launch(op: Op) -> bool:
    """Or in a helper that a launch calls."""
    holder = ops.enclosing(op, "gpu.launch", *_flow.FUNCTIONS)
    if holder.name == "gpu.launch":
        return True
    calls = [call for call in _flow.calls_of(holder) if not ops.is_inside(call, holder)]
    return any(ops.enclosing(call, "gpu.launch", *_flow.FUNCTIONS).name == "gpu.launch" for call in calls)


def _only_compares(op: Op) -> bool:
    """As MLIR's deallocation does with addresses, to free each buffer once."""
    if op.name != "memref.extract_aligned_pointer_as_index":
        return False
    return all(user.name in ("arith.cmpi", "memref.store") for user in _flow.users(ops.result(op)))


def _require_one_kind_of_caller(group: _Group) -> None:
    """A caller outside of the source gets plain host memory, and one inside would hand that to its kernels."""
    aliases = [alias for op in group.makers if op.name == "memref.alloc" for alias in _flow.aliases(ops.result(op))]
    for end in (user for alias in aliases for user in _flow.users(alias) if _flow.is_return(user)):
        function = ops.parent(end)
        if _flow.calls_of(function) and ops.attribute(function, "sym_visibility") != "private":
            message = "kernels use a buffer that this function returns, and a call of it cannot be inlined"
            raise Refusal(function, f"{message}; make it private, and let a public function call it")


def _move_to_device(group: _Group) -> None:
    for op in group.users("memref.dealloc"):
        with b.before(op):
            b.create("gpu.dealloc", [], ops.operands(op))
        op.erase()
    for op in group.makers:
        with b.before(op):
            groups = ir.DenseI32ArrayAttr.get([0, len(ops.operands(op)), 0])
            b.replace(op, b.value("gpu.alloc", ops.result(op).type, *ops.operands(op), operandSegmentSizes=groups))


def _gather_globals(function: Op, top: Op) -> None:
    """One that a launch uses is fetched once, at the start. A constant is copied, since its pages are read-only."""
    fetched: dict[str, Value] = {}
    for op in [each for each in _host.find(top, "memref.get_global") if ops.is_inside(each, function)]:
        buffer, name = ops.result(op), ops.attribute(op, "name")
        uses = _flow.last_uses(buffer)
        if not _Group([op], uses).needs_placing:
            continue
        if name in fetched:
            b.replace(op, fetched[name])
            continue
        if op != (first := ops.children(function)[0]):
            op.move_before(first)
        fetched[name] = buffer
        if _host.is_constant_global(buffer, top) and not any(_flow.is_return(user) for _, user in uses):
            with b.after(op):
                fetched[name] = copy = b.allocate(buffer.type)
                buffer.replace_all_uses_with(copy)
                b.create("gpu.memcpy", [], [copy, buffer])
            for end in ops.children(function, "func.return"):
                with b.before(end):
                    b.create("memref.dealloc", [], [copy])


def _register(group: _Group) -> None:
    for op in group.makers:
        with b.after(op):
            b.create("gpu.host_register", [], [_whole(ops.result(op))])
    if group.makers[0].name != "memref.alloc":
        _unregister_at_end(group.makers[0])
        return
    for op in group.users("memref.dealloc"):
        with b.before(op):
            _unregister(ops.operands(op)[0])
    for end in group.users("func.return"):
        results = [alias for alias, user in group.uses if user == end]
        with b.before(end):
            _unregister_results(list(dict.fromkeys(results)), ops.parent(end))


def _unregister_at_end(maker: Op) -> None:
    ends = ops.children(ops.parent(maker), "func.return") or [list(maker.block.operations)[-1].operation]
    for end in ends:
        with b.before(end):
            _unregister(ops.result(maker))


def _unregister_results(results: Sequence[Value], function: Op) -> None:
    """Each once. A result may turn out to be an argument, which is not ours to unregister."""
    origins = {origin for result in results for origin in _accesses.origins(result)}
    seen = [_address(argument) for argument in ops.body(function).arguments if argument in origins]
    for result in results:
        address, is_new = _address(result), b.constant(1, b.integer(1))
        for other in seen:
            is_new = b.arith("andi", is_new, b.compare("ne", address, other))
        b.branch(is_new, [], functools.partial(_unregister, result))
        seen.append(address)


def _unregister(buffer: Value) -> b.Values:
    b.create("gpu.host_unregister", [], [_whole(buffer)])
    return []


def _address(buffer: Value) -> Value:
    return b.value("memref.extract_aligned_pointer_as_index", b.index(), buffer)


def _whole(buffer: Value) -> Value:
    """From the start of its allocation to its last element. The runtime takes neither gaps nor a rank of 0."""
    if not isinstance(kind := buffer.type, ir.MemRefType):
        return buffer
    base = ir.MemRefType.get([], kind.element_type, memory_space=kind.memory_space)
    metadata = b.create("memref.extract_strided_metadata", [base] + [b.index()] * (1 + 2 * kind.rank), [buffer])
    start, offset, *numbers = ops.results(metadata)
    length = b.arith("addi", offset, 1)
    for size, stride in zip(numbers[: kind.rank], numbers[kind.rank :], strict=True):
        length = b.arith("addi", length, b.arith("muli", b.arith("subi", size, 1), stride))
    dynamic = ir.ShapedType.get_dynamic_size()
    flat = b.value(
        "memref.reinterpret_cast",
        ir.MemRefType.get([dynamic], kind.element_type, memory_space=kind.memory_space),
        start,
        b.arith("maxsi", length, 1),
        operandSegmentSizes=ir.DenseI32ArrayAttr.get([1, 0, 1, 0]),
        static_offsets=ir.DenseI64ArrayAttr.get([0]),
        static_sizes=ir.DenseI64ArrayAttr.get([dynamic]),
        static_strides=ir.DenseI64ArrayAttr.get([1]),
    )
    return b.unranked(flat)
