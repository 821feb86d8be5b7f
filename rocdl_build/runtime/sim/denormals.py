"""Arithmetic in a function whose mode takes f32 denormals for zeros."""

import functools
import re

import numpy as np

from rocdl_build.runtime import program
from rocdl_build.runtime.sim import instructions
from rocdl_build.runtime.sim.code import Instruction
from rocdl_build.runtime.sim.instructions._registry import Behaviour
from rocdl_build.runtime.sim.threads import Threads
from rocdl_build.runtime.sim.values import Value

# Loads, stores, selects and changes of sign move bits, and keep a denormal.
_ARITHMETIC = re.compile(
    r"llvm\.f(add|sub|mul|div|rem|cmp|pext|ptrunc)|rocdl\.fmed3|__ocml_(?!fabs|copysign).*"
    r"|llvm\.intr\.(fma|max|min|exp|log|pow|sqrt|ldexp|ceil|floor|vector\.reduce\.f).*"
)


def are_flushed_in(function: program.Function) -> bool:
    return "float_input_mode = preservesign" in str(function.attributes.get("denormal_fpenv", ""))


@functools.cache
def flushing_behaviour(name: str, is_call: bool) -> Behaviour:
    exact = instructions.behaviour(name, is_call)
    if not _ARITHMETIC.fullmatch(name):
        return exact

    def flushing(threads: Threads, op: Instruction, *operands: Value) -> Value:
        return _flushed(exact(threads, op, *map(_flushed, operands)))

    return flushing


def _flushed(value: Value) -> Value:
    if not isinstance(value, np.ndarray) or value.dtype != np.float32:
        return value
    return np.where(np.abs(value) < np.finfo(np.float32).smallest_normal, np.copysign(np.float32(0), value), value)
