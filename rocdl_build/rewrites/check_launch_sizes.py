"""Refuses a launch whose constant sizes contradict its kernel, or what any chip can do."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _flow as flow
from rocdl_build.rewrites._launch import Launch, launches
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites._sizes import Sizes, check_launches
from rocdl_build.worker import ops
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op

_KNOWN_SIZES = {
    "block": ("known_block_size", "gpu.known_block_size", "rocdl.reqd_work_group_size"),
    "grid": ("known_grid_size", "gpu.known_grid_size"),
}
# For each op that can have an `upper_bound`: the sizes whose product that limits, along the op's axis.
_BOUNDED = {
    "gpu.thread_id": ("block",),
    "gpu.block_dim": ("block",),
    "gpu.block_id": ("grid",),
    "gpu.grid_dim": ("grid",),
    "gpu.global_id": ("grid", "block"),
}


class CheckLaunchSizes(Rewrite, frozen=True):
    keeps_ops = True

    # Passes that fold constants.
    folding: tuple[str, ...]
    threads_per_block: int
    threads_per_axis: int

    def apply(self, top: Op) -> None:
        def objection(launch: Launch) -> str | None:
            return next(self._objections(top, launch), None)

        if any(objection(launch) or not Sizes.of(launch).are_constant for launch in launches(top)):
            check_launches(top, self.folding, objection)
        for module in ops.children(top, "gpu.module"):
            for kernel in filter(ops.is_kernel, ops.children(module)):
                self._check_alone(kernel)

    def _objections(self, top: Op, launch: Launch) -> Iterator[str]:
        sizes = Sizes.of(launch)
        yield from self._beyond_any_chip(sizes)
        if (kernel := launch.kernel(top)) is not None:
            yield from _against_known_sizes(kernel, sizes)
            yield from _against_block_limit(kernel, sizes)
            yield from _against_upper_bounds(kernel, sizes)

    def _check_alone(self, kernel: Op) -> None:
        _, block = _known_size(kernel, "block")
        if block and (cause := next(self._beyond_any_chip(Sizes([None] * 3, list(block), 0)), None)):
            raise Refusal(kernel, f"no launch can have the known block size of '{ops.symbol(kernel)}': {cause}")

    def _beyond_any_chip(self, sizes: Sizes) -> Iterator[str]:
        for what, extents in (("grid", sizes.grid), ("block", sizes.block)):
            if any(extent is not None and extent < 1 for extent in extents):
                yield f"the {what} is {_shown(extents)}, and sizes must be positive; skip a launch that has no work"
        if sizes.lds is not None and sizes.lds < 0:
            yield f"it asks for {sizes.lds} bytes of dynamic LDS; the size must not be negative"
        if (threads := _least(sizes.block)) > self.threads_per_block:
            yield f"a block has at most {self.threads_per_block} threads, and this has {threads}; use more blocks"
        for axis, pair in zip("xyz", zip(sizes.grid, sizes.block, strict=True), strict=True):
            if (threads := _least(pair)) > self.threads_per_axis:
                yield (
                    f"a grid has at most {self.threads_per_axis} threads along an axis, and this has {threads} "
                    f"along {axis}; use another axis too, or a loop"
                )


def _least(extents: Sequence[int | None]) -> int:
    return math.prod(extent for extent in extents if extent is not None)


def _shown(extents: Sequence[int | None]) -> str:
    return f"({', '.join('?' if extent is None else str(extent) for extent in extents)})"


def _known_size(kernel: Op, what: str) -> tuple[str, list[int]]:
    """The attribute's name, and its sizes."""
    name = next((name for name in _KNOWN_SIZES[what] if name in kernel.attributes), "")
    return name, ops.integer_array(kernel, name) if name else []


def _against_known_sizes(kernel: Op, sizes: Sizes) -> Iterator[str]:
    for what, given in (("block", sizes.block), ("grid", sizes.grid)):
        name, wanted = _known_size(kernel, what)
        if any(extent not in (None, other) for extent, other in zip(given, wanted, strict=False)):
            yield (
                f"its {what} is {_shown(given)}, and the {name} of '{ops.symbol(kernel)}' is {_shown(wanted)}; "
                "make them agree, or drop the attribute"
            )


def _against_block_limit(kernel: Op, sizes: Sizes) -> Iterator[str]:
    threads = _least(sizes.block)
    for name in ("rocdl.flat_work_group_size", "rocdl.max_flat_work_group_size"):
        limit = str(ops.attribute(kernel, name, "")).rpartition(",")[2].strip()
        if limit.isdecimal() and threads > int(limit):
            yield (
                f"its block has {threads} threads, and '{ops.symbol(kernel)}' is compiled for at most {limit}; "
                f"raise the option max-block-size, or the kernel's {name} if it has its own"
            )


def _against_upper_bounds(kernel: Op, sizes: Sizes) -> Iterator[str]:
    extents = {"grid": sizes.grid, "block": sizes.block}
    for op in _with_callees(kernel):
        if op.name in _BOUNDED and "upper_bound" in op.attributes:
            axis, bound = b.enum_of(op, "dimension"), ops.integer_attribute(op, "upper_bound")
            if (size := _least([extents[what]["xyz".index(axis)] for what in _BOUNDED[op.name]])) > bound:
                yield (
                    f"{op.name} {axis} in '{ops.symbol(kernel)}' has upper_bound {bound}, and the launch needs {size}; "
                    "raise the bound, or drop it"
                )


def _with_callees(kernel: Op) -> Iterator[Op]:
    functions = [kernel]
    for function in functions:
        for op in ops.walk(function):
            yield op
            callee = flow.callee_of(op) if op.name in flow.CALLS else None
            if callee is not None and callee not in functions:
                functions.append(callee)
