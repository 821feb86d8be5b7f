"""Constants, vectors, structs, and the ops that only pass a value on."""

import functools
import operator
from collections.abc import Callable, Sequence

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim import constants, values
from rocdl_build.runtime.sim.code import Instruction
from rocdl_build.runtime.sim.instructions import floats
from rocdl_build.runtime.sim.instructions._registry import models
from rocdl_build.runtime.sim.threads import Threads
from rocdl_build.runtime.sim.values import Value, signed, wrapped

_REDUCTIONS: dict[str, Callable[[Array, Array], Array]] = {
    "add": np.add,
    "mul": np.multiply,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "umax": np.maximum,
    "umin": np.minimum,
    "smax": np.maximum,
    "smin": np.minimum,
    "fadd": np.add,
    "fmul": np.multiply,
    "fmax": floats.max_number,
    "fmin": floats.min_number,
    "fmaximum": floats.maximum,
    "fminimum": floats.minimum,
}


@models("llvm.mlir.constant")
def constant(threads: Threads, op: Instruction) -> Value:
    if op.memo is None:
        op.memo = constants.constant(op.attributes["value"], op.type)
    return op.memo


@models("llvm.mlir.undef", "llvm.mlir.poison", "llvm.mlir.zero")
def filled(threads: Threads, op: Instruction) -> Value:
    if op.memo is None:
        op.memo = values.zero(op.type) if op.name.endswith("zero") else values.garbage(op.type)
    return op.memo


@models("llvm.freeze", "llvm.intr.ssa.copy", "llvm.intr.expect*", "llvm.intr.arithmetic.fence")
def same(threads: Threads, op: Instruction, value: Value, *hints: Value) -> Value:
    return value


@models("llvm.select")
def select(threads: Threads, op: Instruction, condition: Array, chosen: Value, otherwise: Value) -> Value:
    return values.merged(condition != 0, chosen, otherwise)


@models("llvm.extractvalue")
def extract_member(threads: Threads, op: Instruction, whole: Value) -> Value:
    return functools.reduce(operator.getitem, op.attributes["position"], whole)


@models("llvm.insertvalue")
def insert_member(threads: Threads, op: Instruction, whole: Value, member: Value) -> Value:
    def replaced(part: Value, position: Sequence[int]) -> Value:
        if not position:
            return member
        return (*part[: position[0]], replaced(part[position[0]], position[1:]), *part[position[0] + 1 :])

    return replaced(whole, op.attributes["position"])


@models("llvm.extractelement")
def extract_element(threads: Threads, op: Instruction, vector: Array, index: Array) -> Value:
    lanes = vector.shape[1]
    if len(index) == 1 and index[0] < lanes:
        return vector[:, index[0]]
    rows = max(len(vector), len(index))
    found = values.spread(vector, rows)[np.arange(rows), index % lanes]
    return values.merged(index < lanes, found, values.garbage(op.type))


@models("llvm.insertelement")
def insert_element(threads: Threads, op: Instruction, vector: Array, element: Array, index: Array) -> Value:
    lanes = vector.shape[1]
    result = np.where(index[:, None] == np.arange(lanes), element[:, None], vector)
    return result if (index < lanes).all() else values.merged(index < lanes, result, values.garbage(op.type))


@models("llvm.shufflevector")
def shuffle(threads: Threads, op: Instruction, left: Array, right: Array) -> Array:
    rows = max(len(left), len(right))
    # An index of -1 is poison, which is what comes last here.
    parts = (left, right, values.garbage(op.type.element)[:, None])
    return np.concatenate([values.spread(part, rows) for part in parts], axis=1)[:, op.attributes["mask"]]


@models("llvm.intr.stepvector")
def steps(threads: Threads, op: Instruction) -> Array:
    return wrapped(np.arange(op.type.lanes)[None], op.type)


@models("llvm.intr.get.active.lane.mask")
def lane_mask(threads: Threads, op: Instruction, base: Array, limit: Array) -> Array:
    return (base.astype(np.uint64)[:, None] + np.arange(op.type.lanes, dtype=np.uint64) < limit[:, None]).astype(
        np.uint8
    )


@models("llvm.intr.vector.extract")
def extract_part(threads: Threads, op: Instruction, vector: Array) -> Array:
    return vector[:, op.attributes["pos"] :][:, : op.type.lanes]


@models("llvm.intr.vector.insert")
def insert_part(threads: Threads, op: Instruction, vector: Array, part: Array) -> Array:
    result = values.spread(vector, max(len(vector), len(part))).copy()
    result[:, op.attributes["pos"] :][:, : part.shape[1]] = part
    return result


@models(*(f"llvm.intr.vector.reduce.{name}" for name in _REDUCTIONS))
def reduce(threads: Threads, op: Instruction, *operands: Array) -> Array:
    """In order, from the start value if there is one."""
    name, (*start, vector) = op.name.rpartition(".")[2], operands
    if name in ("smax", "smin"):
        vector = signed(vector, op.type)
    result = functools.reduce(_REDUCTIONS[name], [*start, *vector.T])
    return wrapped(result, op.type) if op.type.kind == "integer" else result
