"""gpu.memcpy and gpu.memset of any layout and element, as one call to the runtime for each contiguous run."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _runtime as runtime
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Type, Value

_MEMSETS = {16: "mgpuMemset16", 32: "mgpuMemset32"}


class HostTransfers(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("gpu.memcpy", "gpu.memset")

    def apply(self, top: Op) -> None:
        for op in ops.find(top, *self.triggers()):
            *tokens, destination, source = ops.operands(op)
            if len(tokens) != 1 or not ops.results(op) or _lowers_as_it_is(op, destination, source):
                continue
            with b.before(op):
                queue = _Queue(top, runtime.cast(tokens[0], runtime.pointer()))
                if op.name == "gpu.memcpy":
                    _copy(queue, _Layout.of(op, destination), _Layout.of(op, source))
                elif _has_memset(source.type):
                    _set_words(queue, _Layout.of(op, destination), source)
                else:
                    _set_by_copies(queue, _Layout.of(op, destination), _padded(op, source))
            b.replace(op, tokens[0])


def _lowers_as_it_is(op: Op, destination: Value, source: Value) -> bool:
    if op.name == "gpu.memcpy":
        return b.is_row_major(destination.type) and b.is_row_major(source.type)
    return b.is_row_major(destination.type) and _has_memset(source.type)


def _has_memset(kind: Type) -> bool:
    return b.bit_width(kind, default=0) in _MEMSETS


class _Queue(msgspec.Struct, frozen=True):
    top: Op
    stream: Value

    def copy(self, destination: Value, source: Value, size: Value) -> None:
        runtime.call(self.top, "mgpuMemcpy", _pointer(destination), _pointer(source), _word(size), self.stream)


class _Layout(msgspec.Struct, frozen=True):
    # All are `index` values. Only the sizes count elements; the rest are bytes.
    address: Value
    element: Value
    sizes: list[Value]
    strides: list[Value]

    @classmethod
    def of(cls, op: Op, buffer: Value) -> _Layout:
        kind = ir.MemRefType(buffer.type)
        try:
            kind.get_strides_and_offset()
        except RuntimeError:
            raise Refusal(op, f"{op.name} needs a strided layout, and {kind} has none; copy it in a kernel") from None
        base = ir.MemRefType.get([], kind.element_type, memory_space=kind.memory_space)
        metadata = b.create("memref.extract_strided_metadata", [base] + [b.index()] * (1 + 2 * kind.rank), [buffer])
        _, offset, *numbers = ops.results(metadata)
        element = b.constant(_bytes_of(op, kind.element_type), b.index())
        address = b.arith("addi", _start_of(buffer), b.arith("muli", offset, element))
        strides = [b.arith("muli", stride, element) for stride in numbers[kind.rank :]]
        return cls(address, element, numbers[: kind.rank], strides)


def _bytes_of(op: Op, kind: Type) -> int:
    """From one element to the next, as LLVM lays them out."""
    if isinstance(kind, ir.ComplexType):
        return 2 * _bytes_of(op, kind.element_type)
    *rows, lanes = (kind.shape or [1]) if isinstance(kind, ir.VectorType) else [1]
    scalar = kind.element_type if isinstance(kind, ir.VectorType) else kind
    if not isinstance(scalar, ir.IntegerType | ir.FloatType | ir.IndexType) or b.bit_width(scalar, default=64) > 128:
        raise Refusal(op, f"{op.name} cannot lay out elements of {kind}; use a memref of i8, and view that")
    size = math.ceil(lanes * b.bit_width(scalar, default=64) / 8)
    return math.prod(rows) << (size - 1).bit_length()


def _padded(op: Op, value: Value) -> Value:
    """A store of an i24 would leave its fourth byte to chance."""
    if not isinstance(value.type, ir.IntegerType):
        return value
    return b.resize(runtime.cast(value, b.integer(value.type.width)), b.integer(8 * _bytes_of(op, value.type)))


def _for_each_run(layouts: Sequence[_Layout], act: Callable[..., None]) -> None:
    """Gives `act` each run's bytes, and its address in each layout. Strides may be known only at run time."""
    run, is_joined = layouts[0].element, b.constant(1, b.integer(1))
    sizes, one = layouts[0].sizes, b.constant(1, b.index())
    trips = list(sizes)
    for axis in reversed(range(len(sizes))):
        follows = [b.compare("eq", layout.strides[axis], run) for layout in layouts]
        all_follow = functools.reduce(functools.partial(b.arith, "andi"), follows)
        is_joined = b.arith("andi", is_joined, b.arith("ori", all_follow, b.compare("eq", sizes[axis], 1)))
        run = b.select(is_joined, b.arith("muli", run, sizes[axis]), run)
        trips[axis] = b.select(is_joined, one, sizes[axis])

    def visit(axis: int, addresses: list[Value]) -> b.Values:
        if axis == len(sizes):
            act(run, *addresses)
            return []

        def step(at: Value) -> b.Values:
            distances = [b.arith("muli", at, layout.strides[axis]) for layout in layouts]
            return visit(axis + 1, [b.arith("addi", *pair) for pair in zip(addresses, distances, strict=True)])

        return b.counted_loop(b.constant(0, b.index()), trips[axis], [], step)

    b.branch(b.compare("ne", run, 0), [], then=lambda: visit(0, [layout.address for layout in layouts]))


def _copy(queue: _Queue, destination: _Layout, source: _Layout) -> None:
    _for_each_run([source, destination], lambda size, here, there: queue.copy(there, here, size))


def _set_words(queue: _Queue, destination: _Layout, value: Value) -> None:
    width = b.bit_width(value.type)
    is_float = isinstance(value.type, ir.FloatType)
    bits = b.value("arith.bitcast", b.integer(width), value) if is_float else runtime.cast(value, b.integer(width))

    def set_run(size: Value, address: Value) -> None:
        count = b.arith("divui", size, destination.element)
        runtime.call(queue.top, _MEMSETS[width], _pointer(address), bits, _word(count), queue.stream)

    _for_each_run([destination], set_run)


def _set_by_copies(queue: _Queue, destination: _Layout, value: Value) -> None:
    """The first element comes from the host, and doubles until it fills its run. The other runs are copies of that."""
    first = destination.address

    def double(size: Value, filled: Value) -> b.Values:
        more = b.arith("minui", filled, b.arith("subi", size, filled))
        queue.copy(b.arith("addi", first, filled), first, more)
        return [b.arith("addi", filled, more)]

    def fill_first(size: Value) -> b.Values:
        staged = b.allocate(ir.MemRefType.get([], value.type))
        b.create("memref.store", [], [value, staged])
        queue.copy(first, _start_of(staged), destination.element)
        runtime.call(queue.top, "mgpuStreamSynchronize", queue.stream)  # the copy must be over before the dealloc
        b.create("memref.dealloc", [], [staged])
        is_short = functools.partial(b.compare, "ne", size)
        b.while_loop([destination.element], is_short, functools.partial(double, size))
        return []

    def copy_first(size: Value, address: Value) -> b.Values:
        queue.copy(address, first, size)
        return []

    def set_run(size: Value, address: Value) -> None:
        b.branch(b.compare("eq", address, first), [], lambda: fill_first(size), lambda: copy_first(size, address))

    _for_each_run([destination], set_run)


def _start_of(buffer: Value) -> Value:
    return b.value("memref.extract_aligned_pointer_as_index", b.index(), buffer)


def _word(number: Value) -> Value:
    return b.resize(number, b.integer(64))


def _pointer(address: Value) -> Value:
    return b.value("llvm.inttoptr", runtime.pointer(), _word(address))
