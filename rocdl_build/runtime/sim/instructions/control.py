"""Barriers, traps, and the ops that only steer the hardware."""

import re

import numpy as np

from rocdl_build.runtime.program import SAME_REGISTER
from rocdl_build.runtime.sim.code import Instruction
from rocdl_build.runtime.sim.errors import Fault, NotModelled
from rocdl_build.runtime.sim.instructions._registry import models
from rocdl_build.runtime.sim.threads import MEMORIES, Threads
from rocdl_build.runtime.sim.values import Value

# As s_barrier_signal and s_barrier_wait number it, in 32 or 16 bits.
_WORKGROUP_BARRIER = (-1, 2**16 - 1)
# As the LLVM dialect numbers the ordering.
_RELEASE = 5


@models(
    "llvm.intr.assume",
    "llvm.intr.dbg.*",
    "llvm.intr.experimental.noalias.scope.decl",
    "llvm.intr.lifetime.*",
    "llvm.intr.prefetch",
    "llvm.intr.stackrestore",
    "rocdl.*.prefetch",
    "rocdl.asyncmark",
    "rocdl.iglp.opt",
    "rocdl.s.nop",
    "rocdl.s.setprio",
    "rocdl.s.sleep",
    "rocdl.s.wait.*",
    "rocdl.s.waitcnt",
    "rocdl.sched.barrier",
    "rocdl.sched.group.barrier",
    "rocdl.wait.asyncmark",
    "rocdl.wave.barrier",
)
def without_effect(threads: Threads, op: Instruction, *operands: Value) -> None:
    pass


@models("llvm.fence")
def fence(threads: Threads, op: Instruction) -> None:
    """A barrier for one memory, such as amdgpu.lds_barrier, comes between two fences that are tagged with it."""
    tagged = re.findall(r'"amdgpu-synchronize-as":"(\w+)"', op.attributes.get("llvm.mmra", ""))
    threads.fenced = tuple(tagged) if tagged and op.attributes["ordering"] == _RELEASE else MEMORIES


@models("rocdl.barrier", "rocdl.s.barrier")
def barrier(threads: Threads, op: Instruction) -> None:
    """The threads are in step already. One that is elsewhere either ends without a barrier, or shows at its next."""
    if not threads.checks:
        return
    arriving = threads.active.numbers
    blocks = threads.block[arriving]
    is_late = threads.barriers_passed[arriving] != threads.block_barriers[blocks]
    if is_late.any():
        first = np.argmax(is_late)
        other = threads.dispatch.show_place(threads.last_barrier[blocks[first]])
        message = f"threads wait at different barriers: this one has missed the one that others reached at {other}"
        raise Fault(message, int(arriving[first]))
    threads.dispatch.clock += 1
    for memory in threads.fenced:
        threads.barrier_time[memory][arriving] = threads.dispatch.clock
    threads.fenced = MEMORIES
    threads.barriers_passed[arriving] += 1
    threads.block_barriers[blocks] = threads.barriers_passed[arriving]
    for block in np.flatnonzero(threads.active.mask.reshape(len(threads.blocks), -1).any(axis=1)).tolist():
        threads.last_barrier[block] = op.place


@models("rocdl.s.barrier.signal", "rocdl.s.barrier.wait")
def split_barrier(threads: Threads, op: Instruction) -> None:
    if op.attributes["id"] not in _WORKGROUP_BARRIER:
        raise NotModelled("a barrier other than the workgroup's")
    if op.name.endswith("wait"):
        barrier(threads, op)


@models("llvm.inline_asm")
def inline_assembly(threads: Threads, op: Instruction, *operands: Value) -> Value:
    """amdgpu.lds_barrier is this on some chips."""
    text = op.attributes["asm_string"]
    if not text and op.attributes["constraints"] == SAME_REGISTER:
        return operands[0]
    lines = [line.partition(";")[0].strip() for line in text.splitlines()]
    if op.results or not all(re.fullmatch(r"(s_barrier|s_waitcnt\w*\b.*|s_nop\b.*)?", line) for line in lines):
        raise NotModelled(f"the inline assembly {text!r}")
    for _ in range(lines.count("s_barrier")):
        barrier(threads, op)
    return None


@models("llvm.intr.trap", "llvm.intr.debugtrap")
def trap(threads: Threads, op: Instruction) -> None:
    raise Fault(f"assertion failed: {op.attributes['assertion']}" if "assertion" in op.attributes else "trapped")
