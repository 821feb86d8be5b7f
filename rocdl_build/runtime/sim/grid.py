"""Runs one launch, a batch of blocks at a time, so that memory does not grow with the grid."""

from collections.abc import Sequence

import numpy as np

from rocdl_build.runtime import program
from rocdl_build.runtime.device import Argument, Array, Buffer, Pointer, buffers_of, overlapping
from rocdl_build.runtime.sim import interpreter, values
from rocdl_build.runtime.sim.code import Code
from rocdl_build.runtime.sim.loaded import LdsLayout, LoadedModule
from rocdl_build.runtime.sim.memory import TAG_SHIFT, Memory, Region, Storage
from rocdl_build.runtime.sim.threads import Dispatch, Threads
from rocdl_build.runtime.sim.types import parse_type
from rocdl_build.runtime.sim.values import Value
from rocdl_build.runtime.sim.writes import written_parameters

# Enough for NumPy to outweigh Python, and few enough to stay in the processor's cache.
_BATCH_THREADS = 16384
# A compare-and-swap loop makes a trip for each thread that contends, and each trip costs the whole batch.
_CONTENDING_THREADS = 512
# Of LDS, stack and values, for one batch.
_BATCH_BYTES = 2**27
# A word of LDS has four stamps beside it.
_LDS_OVERHEAD = 9


def run_grid(
    dispatch: Dispatch, module: LoadedModule, arguments: Sequence[Argument], others: Sequence[Buffer] = ()
) -> dict[Buffer, Region]:
    """`others` can be reached through pointers in memory. Returns each buffer's region. Raises Stopped."""
    kernel, checks = dispatch.launch.function, dispatch.settings.checks
    code = module.functions[kernel]
    writing = [arguments[position] for position in written_parameters(code.function)]
    buffers = list(dict.fromkeys([*buffers_of(arguments), *others]))
    regions = _regions(buffers, {*buffers_of(writing), *others} if checks else set())
    parameters = _parameters(code.function, arguments, list(regions))

    def evaluate(initializer: Code) -> Value:
        threads = Threads(dispatch, range(1))
        threads.memory = Memory(threads, ())
        return interpreter.call(threads, module.functions, initializer, ())

    symbols = module.global_regions(kernel, evaluate, checks)
    lds = LdsLayout(module.globals_of(kernel), dispatch.launch.lds)
    step = _blocks_per_batch(dispatch, module, lds)
    for first in range(0, dispatch.blocks, step):
        threads = Threads(dispatch, range(first, min(first + step, dispatch.blocks)))
        memory = threads.memory = Memory(threads, list(regions.values()))
        memory.symbols = {name: memory.add(region) for name, region in symbols.items()}
        lds.reserve(memory, len(threads.blocks), checks)
        interpreter.call(threads, module.functions, code, parameters)
        del threads.memory  # they refer to each other, and the next batch should not wait for the collector
    return regions


def _regions(buffers: Sequence[Buffer], watched: set[Buffer]) -> dict[Buffer, Region]:
    found = {}
    for addresses, members in overlapping(buffers):
        storage = Storage.at(addresses, is_watched=not watched.isdisjoint(members))
        for buffer in members:
            found[buffer] = Region(
                name=buffer.name,
                storage=storage,
                address=buffer.address,
                start=buffer.address - addresses.start,
                size=buffer.size,
                is_writable=buffer.is_writable,
                is_element=_elements_of(buffer),
            )
    return {buffer: found[buffer] for buffer in buffers}


def _elements_of(buffer: Buffer) -> Array | None:
    """Which of a buffer's bytes are its array's, or None if all are."""
    array = buffer.array
    if array is None or array.nbytes == buffer.size:
        return None
    is_element = np.zeros(buffer.size, np.bool_)
    shape, strides = (*array.shape, array.itemsize), (*array.strides, 1)
    np.ndarray(shape, np.bool_, is_element, array.ctypes.data - buffer.address, strides)[...] = True
    return is_element


def _parameters(function: program.Function, arguments: Sequence[Argument], buffers: Sequence[Buffer]) -> list[Value]:
    parameters = []
    for parameter, argument in zip(function.blocks[0].arguments, arguments, strict=True):
        kind = parse_type(function.types[parameter])
        if isinstance(argument, Pointer):
            parameters.append(np.array([buffers.index(argument.buffer) + 1 << TAG_SHIFT | argument.address], np.uint64))
        else:
            parameters.append(
                values.filled(kind, np.frombuffer(argument.ljust(kind.size, b"\0"), np.uint8)[: kind.size])
            )
    return parameters


def _blocks_per_batch(dispatch: Dispatch, module: LoadedModule, lds: LdsLayout) -> int:
    kernel = dispatch.launch.function
    ops, per_block = module.ops_of(kernel), dispatch.waves_per_block * dispatch.wave
    most = _CONTENDING_THREADS if any(op.name.endswith(("cmpxchg", "cmpswap")) for op in ops) else _BATCH_THREADS
    # Each value of the kernel stays alive to its end. Eight bytes is a fair guess for a scalar or a short vector.
    per_thread = 8 * len(ops) + dispatch.scratch
    return max(min(most // per_block, _BATCH_BYTES // (per_thread * per_block + lds.size * _LDS_OVERHEAD)), 1)
