"""Stops at float types that a kernel cannot compute with, before LLVM would abort on them."""

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._float_ops import MOVES, REDUCTIONS
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op

_COMPUTING = ("arith.", "math.", "vector.fma", "memref.atomic_rmw", *REDUCTIONS)


class CheckFloats(Rewrite, frozen=True):
    keeps_ops = True

    # Types that can be loaded, stored and passed on, and no more.
    only_moved: tuple[str, ...]
    # Types that LLVM does not have.
    unknown: tuple[str, ...]

    def apply(self, module: Op) -> None:
        text = ops.text_to_search(module)
        if not any(name in text for name in self.only_moved + self.unknown):
            return
        for op in ops.walk(module):
            arguments = [each for region in ops.regions(op) for block in region.blocks for each in block.arguments]
            for value in ops.operands(op) + ops.results(op) + arguments:
                name = str(b.element_type(b.element_type(value.type)))
                if name in self.unknown:
                    raise Refusal(op, f"{op.name} has the type {name}, which LLVM lacks; use f32")
                if name in self.only_moved and op.name.startswith(_COMPUTING) and op.name not in MOVES:
                    raise Refusal(op, f"{op.name} cannot compute with {name} in a kernel; use f64")
