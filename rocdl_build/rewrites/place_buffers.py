"""Puts each buffer that the host makes and a launch uses where the device can reach it.

One that only kernels touch becomes device memory. Any other is registered for as long as the function has it.
"""

from __future__ import annotations

from collections.abc import Container, Sequence

import msgspec

from rocdl_build.rewrites import _accesses, _flow, _host, _registering
from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._launch import memory_space
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Value
from rocdl_build.worker.warning import warn

_REGISTERING = ("gpu.host_register", "gpu.host_unregister")
# They work on a buffer wherever it is.
_INDIFFERENT = ("memref.dim", "memref.rank", "memref.dealloc", "gpu.memcpy", "gpu.memset", "gpu.launch_func")


class PlaceBuffers(Rewrite, frozen=True):
    # The memory spaces whose buffers move into the launch.
    on_chip: tuple[str, ...]

    def triggers(self) -> Sequence[str]:
        return ("gpu.launch",)

    def apply(self, top: Op) -> None:
        indirect = {ops.attribute(op, "value") for op in ops.find(top, "func.constant")}
        for launch in ops.find(top, "gpu.launch"):
            _host.make_self_contained(launch)
            _warn_if_untraced(launch, indirect)
        registered, on_host = _registered_globals(top), set(map(ops.symbol, _host.functions(top)))
        _gather_globals(top, registered, on_host)
        makers = _host.find(top, "memref.alloc", "memref.alloca", "memref.get_global")
        makers = [op for op in makers if memory_space(ops.result(op).type) not in self.on_chip]
        makers = [op for op in makers if ops.attribute(op, "name") not in registered]
        groups = [group for group in _groups(makers, on_host) if group.needs_placing]
        for group in groups:
            _require_one_kind_of_caller(group)
        # All are judged before any changes.
        for group, on_device in [(group, group.suits_the_device) for group in groups]:
            if on_device:
                _move_to_device(group)
            else:
                _register(group)


class _Group(msgspec.Struct, frozen=True):
    """Allocations that one value can stand for, so that one dealloc must suit them all."""

    makers: list[Op]
    # What the host does with them, beyond handing them on.
    uses: list[tuple[Value, Op]]
    is_launched: bool

    @classmethod
    def of(cls, makers: list[Op], on_host: Container[str]) -> _Group:
        """`on_host` names the functions that are no helpers of kernels."""
        uses = [use for op in makers for use in _flow.last_uses(ops.result(op))]
        holders = [ops.enclosing(user, "gpu.launch", *_flow.FUNCTIONS) for _, user in uses]
        own = [use for use, holder in zip(uses, holders, strict=True) if ops.symbol(holder) in on_host]
        return cls(makers, own, len(own) < len(uses) or any(user.name == "gpu.launch_func" for _, user in own))

    def users(self, *names: str) -> list[Op]:
        found: list[Op] = []
        for _, user in self.uses:
            if user.name in names and user not in found:
                found.append(user)
        return found

    @property
    def needs_placing(self) -> bool:
        return self.is_launched and not self._is_left_registered

    @property
    def _is_left_registered(self) -> bool:
        """By the source, for others to rely on. Otherwise our registering takes the place of its own."""
        registered = [ops.operands(op)[0] for op in self.users(*_REGISTERING)]
        makers = [b.producer(origin) for buffer in registered for origin in _accesses.origins(buffer)]
        is_local = all(op is not None and op in self.makers for op in makers)
        return bool(registered) and (not is_local or bool(self.users("func.return")))

    @property
    def suits_the_device(self) -> bool:
        if not all(op.name == "memref.alloc" and b.is_row_major(ops.result(op).type) for op in self.makers):
            return False
        freed = [origin for op in self.users("memref.dealloc") for origin in _accesses.origins(ops.operands(op)[0])]
        if any(maker is not None and maker.name in _flow.CALLS for maker in map(b.producer, freed)):
            return False
        return all(user.name in _INDIFFERENT or _only_compares(user) for _, user in self.uses)


def _groups(makers: Sequence[Op], on_host: Container[str]) -> list[_Group]:
    members: list[tuple[list[Op], set[Value]]] = []
    for maker in makers:
        own, aliases = [maker], set(_flow.aliases(ops.result(maker)))
        if maker.name == "memref.alloc":
            for other in [each for each in members if each[0][0].name == maker.name and each[1] & aliases]:
                members.remove(other)
                own, aliases = other[0] + own, other[1] | aliases
        members.append((own, aliases))
    return [_Group.of(own, on_host) for own, _ in members]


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


def _warn_if_untraced(launch: Op, indirect: Container[str]) -> None:
    """`indirect` names the functions that are used as values."""
    for origin in (each for buffer in _accesses.memrefs(_host.captured(launch)) for each in _accesses.origins(buffer)):
        maker = b.producer(origin)
        if maker is None and ops.symbol(ir.BlockArgument(origin).owner.owner.operation) in indirect:
            way = "an indirect call"
        elif maker is not None and maker.name in ("memref.load", "func.call_indirect"):
            way = maker.name
        else:
            continue
        warn(launch, f"a buffer comes to this kernel through {way}, so it is not placed; register it, or use gpu.alloc")


def _registered_globals(top: Op) -> set[str]:
    """Those that the source registers, in whichever function."""
    origins = [each for op in ops.find(top, "gpu.host_register") for each in _accesses.origins(ops.operands(op)[0])]
    makers = [op for op in map(b.producer, origins) if op is not None and op.name == "memref.get_global"]
    return {ops.attribute(op, "name") for op in makers}


def _gather_globals(top: Op, registered: Container[str], on_host: Container[str]) -> None:
    """One that a launch uses is fetched once, at the start. A constant is copied, since its pages are read-only."""
    fetched: dict[tuple[str, str], Value] = {}
    for op in _host.find(top, "memref.get_global"):
        buffer, function, group = ops.result(op), ops.enclosing(op, "func.func"), _Group.of([op], on_host)
        key = (ops.symbol(function), ops.attribute(op, "name"))
        if key[1] in registered or not group.needs_placing:
            continue
        if key in fetched:
            b.replace(op, fetched[key])
            continue
        if op != (first := ops.children(function)[0]):
            op.move_before(first)
        fetched[key] = buffer
        if _host.is_constant_global(buffer, top) and not group.users("func.return"):
            with b.after(op):
                fetched[key] = copy = b.allocate(buffer.type)
                buffer.replace_all_uses_with(copy)
                b.create("gpu.memcpy", [], [copy, buffer])
            for end in ops.children(function, "func.return"):
                with b.before(end):
                    b.create("memref.dealloc", [], [copy])


def _register(group: _Group) -> None:
    sources_own = group.users(*_REGISTERING)
    for op in group.makers:
        with b.after(op):
            _registering.register(ops.result(op))
    if group.makers[0].name != "memref.alloc":
        _registering.unregister_at_end(group.makers[0])
    else:
        _unregister_when_given_up(group)
    for op in sources_own:
        op.erase()


def _unregister_when_given_up(group: _Group) -> None:
    for op in group.users("memref.dealloc"):
        with b.before(op):
            _registering.unregister(ops.operands(op)[0])
    for end in group.users("func.return"):
        results = [alias for alias, user in group.uses if user == end]
        with b.before(end):
            _registering.unregister_results(list(dict.fromkeys(results)), ops.parent(end))
