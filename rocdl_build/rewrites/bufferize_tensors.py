"""Runs the passes that give tensors their buffers, and sees that each thread's copies are its own.

MLIR puts a copy in the memory space of its source.
"""

from rocdl_build.plan.pass_text import nested
from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _mapping
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites._tensors import NEW_TENSOR
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op

_SHARED_COPY = (
    "this needs a copy of a tensor in workgroup memory, and all threads would share that copy; "
    "give it a private one, made with bufferization.alloc_tensor() copy"
)


class BufferizeTensors(Rewrite, frozen=True):
    passes: tuple[str, ...]

    def apply(self, module: Op) -> None:
        for holder in ops.find(module, "gpu.module", "gpu.launch"):
            for op in ops.find(holder, NEW_TENSOR):
                op.attributes["memory_space"] = ops.attributes(op).get("memory_space", b.number(0))
        asked_for = [op.location for op in ops.find(module, NEW_TENSOR, "memref.alloc")]
        run = _run_as_builtin_module if module.name == "gpu.module" else ops.run_passes
        for text in self.passes:
            run(nested([((), text)]), module)
            _keep_indices_apart(module)
        # The threads of a block run a mapped loop as one.
        in_mapped_loops = {op for loop in _mapping.mapped_loops(module) for op in ops.find(loop, "memref.alloc")}
        for op in ops.find(module, "memref.alloc"):
            is_implied = op.location not in asked_for and op not in in_mapped_loops
            if is_implied and b.is_workgroup_memory(ops.result(op).type):
                raise Refusal(op, _SHARED_COPY)


def _keep_indices_apart(module: Op) -> None:
    """A tensor.generate or pad has become a linalg op. Within another, cse would merge their linalg.index ops."""
    for op in ops.find(module, "linalg.index"):
        depth, holder = 0, ops.parent(op)
        while (holder := ops.parent(holder)) != module:
            depth += holder.name.startswith("linalg.")
        if depth:
            op.attributes["depth"] = b.number(depth)


def _run_as_builtin_module(pipeline: str, module: Op) -> None:
    """The analysis looks into no other kind."""
    holder = ir.Module.create()
    for member in ops.children(module):
        ops.adopt(holder.operation, member)
    ops.run_passes(pipeline, holder.operation)
    for member in ops.children(holder.operation):
        ops.adopt(module, member)
