"""Narrow floats and rounding modes, as ops that neither MLIR's folders nor LLVM can take for something else."""

from __future__ import annotations

import fnmatch
import functools
from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _float_ops, _soft_float
from rocdl_build.rewrites._float_formats import Mode
from rocdl_build.rewrites._float_ops import REDUCTIONS, is_narrow, name_of
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Value


class ExactFloats(Rewrite, frozen=True):
    # Globs of the formats whose conversions stay in gpu modules, for a step that knows the chip.
    leave: tuple[str, ...] = ()
    # The formats that the chip converts to f32, and from it to nearest.
    hardware: tuple[str, ...] = ()
    # More that is computed in f32: each an op and a type, as in "arith.divf f16".
    in_f32: tuple[str, ...] = ()

    def triggers(self) -> Sequence[str]:
        return ("arith.*f", "arith.*fp*", "arith.flush_denormals", "math.*", "vector.fma", *REDUCTIONS)

    def apply(self, anchor: Op) -> None:
        suspects = self._suspects(anchor)
        widened = functools.partial(_float_ops.widened, in_f32=self.in_f32)
        # Each of them makes ops for those that follow.
        phases = (_float_ops.unscaled, _float_ops.unclamped, widened, _float_ops.rounded, _float_ops.through_f32)
        for phase in (*phases, self._converted):
            is_changed = False
            for op in suspects:
                try:
                    with b.before(op):
                        values = phase(op)
                except _soft_float.UnknownFormat as name:
                    raise Refusal(op, f"{op.name} in this form has no lowering for {name}; use f32 or f64") from None
                if values is not None:
                    b.replace(op, *values)
                    is_changed = True
            if is_changed:
                suspects = self._suspects(anchor)

    def _suspects(self, anchor: Op) -> list[Op]:
        everything = ops.walk(anchor)
        names = ops.matching((op.name for op in everything), self.triggers())
        named = {each.split()[0] for each in self.in_f32}
        return [op for op in everything if op.name in named or (op.name in names and _is_unusual(op))]

    def _converted(self, op: Op) -> b.Values | None:
        if op.name not in ("arith.extf", "arith.truncf"):
            return None
        source, result, mode = ops.operands(op)[0], ops.result(op), Mode.of(op)
        if mode is Mode.NEAREST_EVEN and "roundingmode" in op.attributes:
            del op.attributes["roundingmode"]
        if op.name == "arith.extf":
            is_ours = is_narrow(source.type) and not self._is_left(op, source) and name_of(source) not in self.hardware
            return [_soft_float.to_f32(source)] if is_ours else None
        if self._is_left(op, result) and not _comes_from(source, "arith.constant"):
            return None
        if mode is Mode.NEAREST_EVEN and self._has_instruction(source, result):
            return None
        return [_soft_float.narrowed(source, b.element_type(result.type), mode)]

    def _is_left(self, op: Op, narrow: Value) -> bool:
        return any(fnmatch.fnmatchcase(name_of(narrow), pattern) for pattern in self.leave) and _is_on_device(op)

    def _has_instruction(self, source: Value, result: Value) -> bool:
        if is_narrow(result.type):
            return name_of(result) in self.hardware and name_of(source) != "f64"
        return not _would_fuse(source, result)


def _is_unusual(op: Op) -> bool:
    """A quick test, which most ops of most programs fail."""
    kinds = [each.type for each in ops.operands(op) + ops.results(op)]
    if any(isinstance(kind, ir.RankedTensorType | ir.UnrankedTensorType) for kind in kinds):
        return False
    if any(isinstance(kind, ir.VectorType) and kind.scalable for kind in kinds) or op.parent.name == "vector.mask":
        return False
    if "roundingmode" in op.attributes or op.name.startswith(("arith.truncf", "arith.flush_", "arith.scaling_")):
        return True
    return any(is_narrow(kind) or isinstance(b.element_type(kind), ir.BF16Type) for kind in kinds)


def _would_fuse(source: Value, result: Value) -> bool:
    """MLIR makes one conversion of an integer's conversion and its truncation, though that rounds differently."""
    producer = b.producer(source)
    if producer is None or producer.name not in _float_ops.FROM_INTEGERS or name_of(source) not in ("f32", "f64"):
        return False
    exact_bits = {"bf16": 24, "f32": 53}.get(name_of(result))
    return exact_bits is not None and b.bit_width(b.element_type(ops.operands(producer)[0].type)) > exact_bits


def _comes_from(source: Value, name: str) -> bool:
    producer = b.producer(source)
    return producer is not None and producer.name == name


def _is_on_device(op: Op) -> bool:
    return bool(ops.enclosing(op, "gpu.module", "builtin.module").name == "gpu.module")
