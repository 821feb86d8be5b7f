"""Builds the ops that register a host buffer with the device, and that undo it."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from rocdl_build.rewrites import _accesses
from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value


def register(buffer: Value) -> None:
    b.create("gpu.host_register", [], [_whole(buffer)])


def unregister_at_end(maker: Op) -> None:
    ends = ops.children(ops.parent(maker), "func.return") or [list(maker.block.operations)[-1].operation]
    for end in ends:
        with b.before(end):
            unregister(ops.result(maker))


def unregister_results(results: Sequence[Value], function: Op) -> None:
    """Each once. A result may turn out to be an argument, which is not ours to unregister."""
    origins = {origin for result in results for origin in _accesses.origins(result)}
    seen = [_address(argument) for argument in ops.body(function).arguments if argument in origins]
    for result in results:
        address, is_new = _address(result), b.constant(1, b.integer(1))
        for other in seen:
            is_new = b.arith("andi", is_new, b.compare("ne", address, other))
        b.branch(is_new, [], functools.partial(unregister, result))
        seen.append(address)


def unregister(buffer: Value) -> b.Values:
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
    flat = ir.MemRefType.get([ir.ShapedType.get_dynamic_size()], kind.element_type, memory_space=kind.memory_space)
    return b.unranked(b.reinterpreted(start, flat, sizes=[b.arith("maxsi", length, 1)]))
