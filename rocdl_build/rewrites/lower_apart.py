"""Lowers, one at a time, the amdgpu ops that MLIR gets right only for another chipset or without their flags."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.spec.chip_ops import chips_named, table
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op

_SPARSE = "amdgpu.sparse_wmma"
_SAME_FLAGS = ("clamp", "reuseA", "reuseB")
_SIGNS = {"unsignedA": "signA", "unsignedB": "signB"}


class LowerApart(Rewrite, frozen=True):
    chip: str
    chipset: str
    # The pass, which takes `chipset=`.
    by: str

    def triggers(self) -> Sequence[str]:
        return list(self._chipsets())

    def _chipsets(self) -> dict[str, str]:
        """By op name or glob."""
        entries = [entry for entry in table().lowered_as if self.chip in chips_named(entry.chips)]
        return {_SPARSE: self.chipset} | {name: entry.chipset for entry in entries for name in entry.ops}

    def apply(self, module: Op) -> None:
        names = {op.name for op in ops.walk(module)}
        for pattern, chipset in self._chipsets().items():
            for op in ops.find(module, *ops.matching(names, [pattern])):
                flags = _take_flags(op) if op.name == _SPARSE else {}
                for new in _lower(op, f"builtin.module({self.by}{{chipset={chipset}}})"):
                    if new.name.startswith("rocdl."):
                        for name, is_set in flags.items():
                            new.attributes[name] = ir.BoolAttr.get(is_set)


def _take_flags(op: Op) -> dict[str, bool]:
    """As the instruction has them. Upstream aborts on any flag, and without one it reads integers as unsigned."""
    flags = {name: True for name in _SAME_FLAGS if name in op.attributes}
    if isinstance(b.element_type(ops.result(op).type), ir.IntegerType):
        flags |= {signed: unsigned not in op.attributes for unsigned, signed in _SIGNS.items()}
    for name in (*_SAME_FLAGS, *_SIGNS):
        if name in op.attributes:
            del op.attributes[name]
    return flags


def _lower(op: Op, pipeline: str) -> list[Op]:
    """In a function of its own, so that the pass sees nothing else. Returns the ops that take its place."""
    operands = ops.operands(op)
    kinds = [operand.type for operand in operands]
    holder = ir.Module.create()
    with ir.InsertionPoint(holder.body), op.location:
        signature = ir.TypeAttr.get(ir.FunctionType.get(kinds, [ops.result(op).type]))
        attributes: dict[str, ir.Attribute] = {"sym_name": ir.StringAttr.get("apart"), "function_type": signature}
        function = ir.Operation.create("func.func", attributes=attributes, regions=1)
        block = b.add_block(function, 0, kinds)
        with ir.InsertionPoint(block):
            copy = op.clone().operation
            for position, argument in enumerate(block.arguments):
                copy.operands[position] = argument
            b.create("func.return", [], ops.results(copy))
    ops.run_passes(pipeline, holder.operation)
    (function,) = ops.children(holder.operation)
    *lowered, end = ops.children(function)
    for argument, operand in zip(ops.body(function).arguments, operands, strict=True):
        argument.replace_all_uses_with(operand)
    results = ops.operands(end)
    end.erase()
    for new in lowered:
        new.move_before(op)
    b.replace(op, *results)
    return lowered
