"""Addresses, loads and stores."""

from collections.abc import Callable, Sequence

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim import values
from rocdl_build.runtime.sim.code import Instruction
from rocdl_build.runtime.sim.errors import NotModelled
from rocdl_build.runtime.sim.instructions import buffers
from rocdl_build.runtime.sim.instructions._registry import models
from rocdl_build.runtime.sim.memory import ADDRESS_MASK, ON_CHIP, Region, Storage
from rocdl_build.runtime.sim.threads import Active, Threads
from rocdl_build.runtime.sim.types import FAT_POINTER, PRIVATE, Type, parse_type, round_up
from rocdl_build.runtime.sim.values import Value, signed

# In `rawConstantIndices`, the place of an index that is an operand.
_DYNAMIC = -(2**31)
_STACK_ALIGNMENT = 16


@models("llvm.mlir.addressof")
def address_of(threads: Threads, op: Instruction) -> Array:
    if (name := op.attributes["global_name"]) not in threads.memory.symbols:
        raise NotModelled(f"the address of @{name}")
    return np.array([threads.memory.symbols[name]], np.uint64)


@models("llvm.alloca")
def reserve(threads: Threads, op: Instruction, count: Array) -> Array:
    """An alloca that is run again, as in a loop, gets the same place, with garbage in it."""
    size = int(threads.active.pick(count).max()) * parse_type(op.attributes["elem_type"]).stride
    stack, key = threads.memory.stack, (op, threads.depth)
    stride = round_up(size, _STACK_ALIGNMENT)
    if key in stack and stack[key][1].size == size:
        pointer, region = stack[key]
        region.storage.data.reshape(threads.count, stride)[threads.active.mask] = values.garbage_bytes(stride)
    else:
        address = max((old.address + old.stride for _, old in stack.values()), default=ON_CHIP)
        storage = Storage(values.garbage_bytes(stride * threads.count), is_watched=False)
        region = Region("a private buffer", storage, address, 0, size, PRIVATE, stride)
        pointer = threads.memory.add(region)
        stack[key] = pointer, region
    return np.array([pointer], np.uint64)


@models("llvm.getelementptr")
def offset(threads: Threads, op: Instruction, base: Value, *indices: Array) -> Value:
    given = iter(zip(indices, op.types[1:], strict=True))
    kind, total = parse_type(op.attributes["elem_type"]), np.zeros(1, np.int64)
    for depth, constant in enumerate(op.attributes["rawConstantIndices"]):
        if depth and len(kind.members) > 1:
            total, kind = total + kind.offsets[constant], kind.members[constant]
            continue
        if depth:
            kind = kind.members[0] if kind.members else kind.element
        index = signed(*next(given)).astype(np.int64, copy=False) if constant == _DYNAMIC else np.array([constant])
        total = _add(total, index * kind.stride)
    if op.type.space == FAT_POINTER:
        return (*base[:-1], base[-1] + total.astype(np.uint32))
    if op.type.bits == 32:
        total = total.astype(np.int32)
    return _add(base, total.astype(np.uint64))


def _add(left: Array, right: Array) -> Array:
    """Either may be a vector."""
    if left.ndim != right.ndim:
        left, right = left.reshape(len(left), -1), right.reshape(len(right), -1)
    return np.asarray(left + right)


def _load(threads: Threads, op: Instruction, pointer: Value, kind: Type, active: Active) -> Value:
    if isinstance(pointer, tuple):
        data = buffers.load_through(threads, op, pointer, kind.size, active)
    else:
        data = threads.memory.load(op.place, pointer, kind.size, active, op.is_atomic)
    return _map_pointers(values.from_bytes(data, kind), kind, threads.memory.tagged)


def _store(threads: Threads, op: Instruction, pointer: Value, value: Value, kind: Type, active: Active) -> None:
    # The host must find a real address in global memory.
    value = _map_pointers(value, kind, lambda each, space: np.where(each & ON_CHIP, each, each & ADDRESS_MASK))
    data = values.to_bytes(value, kind)
    if isinstance(pointer, tuple):
        buffers.store_through(threads, op, pointer, data, active)
    else:
        threads.memory.store(op.place, pointer, data, active, op.is_atomic)


def _map_pointers(value: Value, kind: Type, function: Callable[[Array, int], Array]) -> Value:
    if kind.kind == "aggregate":
        return tuple(_map_pointers(item, part, function) for (_, part), item in zip(kind.parts(), value, strict=True))
    return function(value, kind.space) if kind.kind == "pointer" else value


@models("llvm.load")
def load(threads: Threads, op: Instruction, pointer: Value) -> Value:
    return _load(threads, op, pointer, op.type, threads.active)


@models("llvm.store")
def store(threads: Threads, op: Instruction, value: Value, pointer: Value) -> None:
    _store(threads, op, pointer, value, op.types[0], threads.active)


def _each_lane(
    threads: Threads, op: Instruction, pointer: Value, mask: Array, kind: Type
) -> list[tuple[Value, Active]]:
    """Each lane's pointer and threads, for a masked access."""
    if kind.bits % 8:
        raise NotModelled(f"a masked access to elements of {kind.bits} bits")
    is_compact = op.name.endswith(("expandload", "compressstore"))
    positions = np.cumsum(mask, axis=1) - mask if is_compact else np.arange(kind.lanes)[None]
    lanes = []
    for lane in range(kind.lanes):
        distance = positions[:, lane].astype(np.uint64) * kind.element.size
        if isinstance(pointer, tuple):
            own = (*pointer[:-1], pointer[-1] + distance.astype(np.uint32))
        else:
            own = pointer[:, lane] if pointer.ndim > 1 else pointer + distance
        lanes.append((own, Active(threads.active.mask & (mask[:, lane] != 0))))
    return lanes


@models("llvm.intr.masked.load", "llvm.intr.masked.gather", "llvm.intr.masked.expandload")
def masked_load(threads: Threads, op: Instruction, pointer: Value, mask: Array, *otherwise: Array) -> Value:
    lanes = _each_lane(threads, op, pointer, mask, op.type)
    loaded = np.stack([_load(threads, op, own, op.type.element, active) for own, active in lanes], axis=1)
    return values.merged(mask != 0, loaded, otherwise[0] if otherwise else values.garbage(op.type))


@models("llvm.intr.masked.store", "llvm.intr.masked.scatter", "llvm.intr.masked.compressstore")
def masked_store(threads: Threads, op: Instruction, vector: Array, pointer: Value, mask: Array) -> None:
    for lane, (own, active) in enumerate(_each_lane(threads, op, pointer, mask, op.types[0])):
        _store(threads, op, own, vector[:, lane], op.types[0].element, active)


def _by_size(threads: Threads, op: Instruction, sizes: Sequence[Array]) -> list[tuple[int, Active]]:
    """An `.inline` op has its size as an attribute."""
    if any(kind.kind == "aggregate" for kind in op.types):
        raise NotModelled(f"{op.name} through a buffer resource")
    size = sizes[0] if sizes else np.array([op.attributes["len"]])
    return [(int(each), Active(threads.active.mask & (size == each))) for each in np.unique(threads.active.pick(size))]


@models("llvm.intr.memcpy", "llvm.intr.memcpy.inline", "llvm.intr.memmove")
def copy(threads: Threads, op: Instruction, destination: Array, source: Array, *sizes: Array) -> None:
    for size, active in _by_size(threads, op, sizes):
        threads.memory.store(op.place, destination, threads.memory.load(op.place, source, size, active), active)


@models("llvm.intr.memset", "llvm.intr.memset.inline")
def fill(threads: Threads, op: Instruction, destination: Array, byte: Array, *sizes: Array) -> None:
    for size, active in _by_size(threads, op, sizes):
        threads.memory.store(op.place, destination, np.repeat(byte[:, None], size, axis=1), active)


@models("llvm.intr.stacksave")
def save_stack(threads: Threads, op: Instruction) -> Value:
    """Each alloca has one place, so there is nothing to restore."""
    return values.zero(op.type)
