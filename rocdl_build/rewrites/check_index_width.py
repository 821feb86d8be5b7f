"""Refuses what a kernel's narrow `index` cannot hold, and memory in which the host's wider one would meet it."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Iterator

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _flow as flow
from rocdl_build.rewrites._launch import Launch, launches
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites._sizes import check_launches, known
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal, place
from rocdl_build.worker.ops import Op, Type, Value

_ALLOCATIONS = ("gpu.alloc", "memref.alloc", "memref.alloca")
_SIGNED_PREDICATES = range(2, 6)
_WAY_OUT = "build with index-bitwidth = 64"


class CheckIndexWidth(Rewrite, frozen=True):
    keeps_ops = True

    bits: int
    # Passes that fold constants.
    folding: tuple[str, ...]
    # Globs of the ops to which the top bit is not a sign.
    unsigned: tuple[str, ...]

    @property
    def _largest(self) -> int:
        return (1 << self.bits - 1) - 1

    def apply(self, top: Op) -> None:
        for launch in launches(top):
            for number, value in launch.used_arguments(top):
                self._check_crossing(launch, number, value)
        if launches(top):
            check_launches(top, self.folding, lambda launch: next(self._objections(top, launch), None))
        overflow = functools.cache(self._overflow)
        for module in ops.children(top, "gpu.module"):
            for op in ops.walk(module):
                arguments = [item for region in ops.regions(op) for block in region.blocks for item in block.arguments]
                for value in (*arguments, *ops.results(op)):
                    if (cause := overflow(value.type)) and flow.users(value):
                        raise Refusal(op, cause)
                if op.name in ("arith.constant", "index.constant") and b.element_type(op.result.type) == b.index():
                    self._check_constant(op)

    def _check_crossing(self, launch: Launch, number: int, value: Value) -> None:
        # A memref's elements hold an index if they are memrefs themselves.
        holds_index = re.match(r"(memref|vector)<.*(index\b|memref<)", str(value.type))
        if holds_index and not _is_for_kernels_alone(value):
            raise Refusal(
                launch.op,
                f"the launch cannot pass {value.type} as argument {number} of its kernel: an index in it has 64 bits "
                f"on the host and {self.bits} in the kernel; use i32 or i64 elements, or {_WAY_OUT}",
            )

    def _objections(self, top: Op, launch: Launch) -> Iterator[str]:
        for number, value in launch.used_arguments(top):
            constant = known(value) if value.type == b.index() else None
            if constant is not None and not -self._largest - 1 <= constant <= self._largest:
                yield f"argument {number} is {constant}, which does not fit a {self.bits}-bit index; {_WAY_OUT}"
            # A cast can hide static sizes from the kernel, but not a subview's from its own type.
            for view in flow.view_chain(value):
                if cause := self._overflow(view.type):
                    yield cause
                if (producer := b.producer(view)) is None or producer.name != "memref.cast":
                    break

    def _overflow(self, kind: Type) -> str:
        if not isinstance(kind, ir.MemRefType) or (reach := _reach(kind)) <= self._largest:
            return ""
        return f"{kind} needs indices up to {reach}, which do not fit a {self.bits}-bit index; {_WAY_OUT}"

    def _check_constant(self, op: Op) -> None:
        users = flow.users(ops.result(op))
        has_sign = not all(map(self._ignores_sign, users))
        largest = self._largest if has_sign else 2 * self._largest + 1
        for number in _numbers(op.attributes["value"]):
            if users and not -self._largest - 1 <= number <= largest:
                # Folding takes a constant's place from it.
                blamed = op if place(op.location)[1] else users[0]
                raise Refusal(blamed, f"the constant {number} does not fit a {self.bits}-bit index; {_WAY_OUT}")

    def _ignores_sign(self, op: Op) -> bool:
        if op.name == "arith.cmpi":
            return ops.integer_attribute(op, "predicate") not in _SIGNED_PREDICATES
        return bool(ops.matching([op.name], self.unsigned))


def _is_for_kernels_alone(value: Value) -> bool:
    source = list(flow.view_chain(value))[-1]
    producer = b.producer(source)
    return producer is not None and producer.name in _ALLOCATIONS and not flow.accesses(source, into_kernels=False)


def _numbers(attribute: ir.Attribute) -> list[int]:
    if isinstance(attribute, ir.DenseIntElementsAttr):
        unsigned = [attribute[position] for position in range(1 if attribute.is_splat else len(attribute))]
        return [(number + 2**63) % 2**64 - 2**63 for number in unsigned]
    return [attribute.value] if isinstance(attribute, ir.IntegerAttr) else []


def _reach(kind: ir.MemRefType) -> int:
    """The largest size, stride or distance from the base that the type is sure to need."""
    try:
        strides, offset = kind.get_strides_and_offset()
    except RuntimeError:
        return 0  # MLIR does not lower it either
    is_static = kind.is_static_stride_or_offset
    sizes = [size if ir.ShapedType.is_static_size(size) else None for size in kind.shape]
    if 0 in sizes:
        return 0
    steps = [stride if is_static(stride) and size != 1 else 0 for size, stride in zip(sizes, strides, strict=True)]
    spans = [((size or 1) - 1) * step for size, step in zip(sizes, steps, strict=True)]
    start = offset if is_static(offset) else 0
    highest, lowest = start + sum(max(span, 0) for span in spans), start + sum(min(span, 0) for span in spans)
    # Between dynamic sizes the strides are dynamic too, but the static sizes still multiply.
    is_dense = b.is_row_major(kind)
    last = math.prod(size or 1 for size in sizes) - 1 if is_dense else 0
    return max(highest, -lowest, last, *map(abs, steps), *(size or 0 for size in sizes))
