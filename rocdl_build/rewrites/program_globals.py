"""Makes memref globals of ml_program's tensors.

MLIR's own bufferization lets a tensor that was loaded change with the next store.
"""

from __future__ import annotations

import collections
from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _tensors
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Type, Value

_GLOBAL, _STORE = "ml_program.global", "ml_program.global_store"
_LOADS = ("ml_program.global_load", "ml_program.global_load_const")


class ProgramGlobals(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return (_GLOBAL, *_LOADS, _STORE)

    def apply(self, top: Op) -> None:
        accesses = collections.defaultdict(list)
        for op in ops.find(top, *_LOADS, _STORE):
            if not isinstance(op.attributes["global"], ir.FlatSymbolRefAttr):
                raise Refusal(op, "a global must be in the module of the function that uses it; move it there")
            accesses[ops.enclosing(op, "builtin.module", "gpu.module"), ops.attribute(op, "global")].append(op)
        for declaration in ops.find(top, _GLOBAL):
            own = accesses[ops.parent(declaration), ops.symbol(declaration)]
            is_stored = any(op.name == _STORE for op in own)
            if own:
                with b.before(declaration):
                    kind = _declare(declaration)
                for op in own:
                    with b.before(op):
                        _access(op, b.value("memref.get_global", kind, name=op.attributes["global"]), is_stored)
            if own or ops.attribute(declaration, "sym_visibility") == "private":
                declaration.erase()


def _declare(declaration: Op) -> Type:
    tensor, content = ops.attribute(declaration, "type"), ops.attributes(declaration).get("value")
    is_static = isinstance(tensor, ir.RankedTensorType) and tensor.has_static_shape
    # The bindings give a resource no class of its own.
    has_elements = isinstance(content, ir.DenseElementsAttr) or str(content).startswith("dense_resource")
    if not is_static or content is None or not has_elements:
        raise Refusal(declaration, "a global must be a tensor of static shape, with its first value in the source")
    kind = ir.MemRefType.get(tensor.shape, tensor.element_type)
    names = {
        name: declaration.attributes[name] for name in ("sym_name", "sym_visibility") if name in declaration.attributes
    }
    constant = {} if "is_mutable" in declaration.attributes else {"constant": ir.UnitAttr.get()}
    b.create("memref.global", type=ir.TypeAttr.get(kind), initial_value=content, **names, **constant)
    return kind


def _access(op: Op, buffer: Value, is_stored: bool) -> None:
    if op.name == _STORE:
        b.create(_tensors.MATERIALIZE, [], [ops.operands(op)[0], buffer], writable=ir.UnitAttr.get())
        op.erase()
        return
    tensor = b.value(_tensors.TO_TENSOR, ops.result(op).type, buffer, restrict=ir.UnitAttr.get())
    b.replace(op, ops.result(_tensors.copy_of(tensor)) if is_stored else tensor)
