"""Atomics. Threads that meet at one address take their turns in the order of their numbers."""

from collections.abc import Callable

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.program import PARTIAL_STORE
from rocdl_build.runtime.sim import values
from rocdl_build.runtime.sim.code import Instruction
from rocdl_build.runtime.sim.errors import NotModelled
from rocdl_build.runtime.sim.instructions import buffers, floats
from rocdl_build.runtime.sim.instructions._registry import models
from rocdl_build.runtime.sim.threads import Active, Threads
from rocdl_build.runtime.sim.types import Type
from rocdl_build.runtime.sim.values import Value

Combine = Callable[[Array, Array], Array]
# Given the first value at each address, each thread's address and its row: what each thread finds, and the last values.
Update = Callable[[Array, Array, Array], tuple[Array, Array]]

# In the order of LLVM's numbering.
OPERATIONS: dict[str, Combine] = {
    "xchg": lambda old, new: new,
    "add": np.add,
    "sub": np.subtract,
    "and": np.bitwise_and,
    "nand": lambda old, new: ~(old & new),
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "max": np.maximum,
    "min": np.minimum,
    "umax": np.maximum,
    "umin": np.minimum,
    "fadd": np.add,
    "fsub": np.subtract,
    "fmax": np.fmax,
    "fmin": np.fmin,
    "uinc_wrap": lambda old, new: np.where(old >= new, 0, old + 1),
    "udec_wrap": lambda old, new: np.where((old == 0) | (old > new), new, old - 1),
    "usub_cond": lambda old, new: np.where(old >= new, old - new, old),
    "usub_sat": lambda old, new: np.where(old >= new, old - new, 0),
    "fmaximum": floats.maximum,
    "fminimum": floats.minimum,
    "fmaximumnum": floats.max_number,
    "fminimumnum": floats.min_number,
}


@models("llvm.atomicrmw")
def atomic_rmw(threads: Threads, op: Instruction, pointer: Value, operand: Array) -> Array:
    active = threads.active
    if isinstance(pointer, tuple):
        pointer, active = buffers.checked_pointer(threads, pointer, op.type.size, active)
    return modify(threads, op, list(OPERATIONS)[op.attributes["bin_op"]], pointer, operand, op.type, active)


@models("llvm.cmpxchg")
def compare_exchange(threads: Threads, op: Instruction, pointer: Value, expected: Array, new: Array) -> Value:
    active = threads.active
    if isinstance(pointer, tuple):
        pointer, active = buffers.checked_pointer(threads, pointer, op.types[1].size, active)
    old = swap_if_equal(threads, op, pointer, expected, new, op.types[1], active)
    return old, (old == expected).astype(np.uint8)


def modify(
    threads: Threads, op: Instruction, name: str, pointer: Array, operand: Array, kind: Type, active: Active
) -> Array:
    """Applies one of OPERATIONS, and gives each active thread the value before its turn. The others get zero."""
    combine, operands = OPERATIONS[name], active.pick(operand)
    view = np.dtype(f"i{kind.size}") if name in ("max", "min") else kind.dtype

    def update(current: Array, addresses: Array, rows: Array) -> tuple[Array, Array]:
        found, last = _in_turn(combine, current.view(view), addresses, operands[rows].view(view))
        return found.view(kind.dtype), last.view(kind.dtype)

    return atomically(threads, op, pointer, kind, active, update)


def _in_turn(combine: Combine, current: Array, addresses: Array, operands: Array) -> tuple[Array, Array]:
    found = np.empty_like(operands)
    order, counts = np.argsort(addresses, kind="stable"), np.bincount(addresses)
    starts = np.cumsum(counts) - counts
    if isinstance(combine, np.ufunc) and len(counts) < counts.max():
        # Few addresses and many turns: each address is one running total.
        for address, rows in enumerate(np.split(order, starts[1:])):
            totals = combine.accumulate(np.concatenate([current[[address]], operands[rows]]), dtype=current.dtype)
            found[rows], current[address] = totals[:-1], totals[-1]
        return found, current
    for turn in range(counts.max()):
        busy = np.flatnonzero(counts > turn)
        rows = order[starts[busy] + turn]
        found[rows] = current[busy]
        current[busy] = combine(current[busy], operands[rows])
    return found, current


def swap_if_equal(
    threads: Threads, op: Instruction, pointer: Array, expected: Array, new: Array, kind: Type, active: Active
) -> Array:
    """For integers. Gives each active thread the value before its turn, and the others zero."""
    expected, new = active.pick(expected), active.pick(new)

    def update(current: Array, addresses: Array, rows: Array) -> tuple[Array, Array]:
        found, waiting = np.empty(len(rows), current.dtype), np.arange(len(rows))
        while len(waiting):
            # At each address, all fail up to the first that expects what is there.
            found[waiting] = current[addresses[waiting]]
            hits = waiting[found[waiting] == expected[rows[waiting]]][::-1]
            winner = np.full(len(current), len(rows))
            winner[addresses[hits]] = hits
            current[addresses[hits]] = new[rows[hits]]
            waiting = waiting[waiting > winner[addresses[waiting]]]
        return found, current

    return atomically(threads, op, pointer, kind, active, update)


def atomically(threads: Threads, op: Instruction, pointer: Array, kind: Type, active: Active, update: Update) -> Array:
    if kind.kind == "pointer" or kind.bits not in (8, 16, 32, 64):
        raise NotModelled("an atomic on this type")
    results = np.zeros((active.count, *kind.shape), kind.dtype)
    for reach in threads.memory.reach(op.place, pointer, kind.size, active, "write"):
        if shadow := reach.region.storage.shadow:
            access = threads.memory.access(op.place, reach, is_atomic=True)
            if PARTIAL_STORE not in op.attributes:
                shadow.check_written(access)
            shadow.write(access, np.ones(reach.words.size, np.bool_))
        _, first, addresses = np.unique(reach.words[:, 0], return_index=True, return_inverse=True)
        current = values.from_bytes(reach.storage[reach.words[first]].view(np.uint8), kind)
        results[reach.rows], last = update(current, addresses, np.arange(active.count)[reach.rows])
        reach.storage[reach.words[first]] = values.to_bytes(last, kind).view(reach.storage.dtype)
    return active.place(results)
