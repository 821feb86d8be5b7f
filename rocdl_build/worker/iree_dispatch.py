"""A process of its own that turns IREE dispatch functions into gpu kernels, using IREE's parser."""

import importlib
import re
import sys
from typing import Any

import msgspec

from rocdl_build.errors import Diagnostic
from rocdl_build.protocol import SOURCE

ir: Any = importlib.import_module("iree.compiler.ir")

_WORKGROUP_OPS = {
    "hal.interface.workgroup.id": "gpu.block_id",
    "hal.interface.workgroup.size": "gpu.block_dim",
    "hal.interface.workgroup.count": "gpu.grid_dim",
}
_DYNAMIC = -(2**63)


class Unsupported(Exception):
    """Raised with the op and the cause."""


def _walk(op: Any) -> list[Any]:
    nested = [child.operation for region in op.regions for block in region.blocks for child in block.operations]
    return [op, *(found for child in nested for found in _walk(child))]


def _create(name: str, kind: Any, operands: list[Any], **attributes: Any) -> Any:
    return ir.Operation.create(name, [kind], operands, attributes).result


def _index(number: int) -> Any:
    return _create("arith.constant", ir.IndexType.get(), [], value=ir.IntegerAttr.get(ir.IndexType.get(), number))


def _view(op: Any, pointer: Any) -> Any:
    """The subspan as a view of its binding. Its byte offset moves the pointer, or else is the layout's offset."""
    kind, operands = op.result.type, list(op.operands)
    if not isinstance(kind, ir.MemRefType):
        raise Unsupported(op, f"the binding is a {kind}; bufferize the dispatch first")
    offset = operands.pop(0) if len(operands) > kind.shape.count(_DYNAMIC) else _index(0)
    plain = ir.MemRefType.get(kind.shape, kind.element_type)
    strides, start = kind.get_strides_and_offset()
    view = _create("memref.view", plain, [pointer, _index(0) if start > 0 else offset, *operands])
    laid_out = ir.MemRefType.get(kind.shape, kind.element_type, kind.layout)
    if laid_out != plain:
        dense = plain.get_strides_and_offset()[0]
        if start <= 0 and all(given in (packed, _DYNAMIC) for given, packed in zip(strides, dense, strict=True)):
            view = _create("memref.cast", laid_out, [view])
        elif _DYNAMIC in strides:
            raise Unsupported(op, f"the strides of {kind} cannot be worked out from its sizes")
        else:
            view = _strided(view, laid_out, operands)
    return view if laid_out == kind else _create("memref.memory_space_cast", kind, [view])


def _strided(view: Any, kind: Any, sizes: list[Any]) -> Any:
    strides, start = kind.get_strides_and_offset()
    offsets = [_index(0)] if start == _DYNAMIC else []
    return _create(
        "memref.reinterpret_cast",
        kind,
        [view, *offsets, *sizes],
        static_offsets=ir.DenseI64ArrayAttr.get([start]),
        static_sizes=ir.DenseI64ArrayAttr.get(kind.shape),
        static_strides=ir.DenseI64ArrayAttr.get(strides),
        operandSegmentSizes=ir.DenseI32ArrayAttr.get([1, len(offsets), len(sizes), 0]),
    )


def _replacement(op: Any, pointers: list[Any], constants: list[Any]) -> list[Any] | None:
    if op.name in _WORKGROUP_OPS:
        model = ir.Operation.parse(f"gpu.block_id {'xyz'[op.attributes['dimension'].value]}")
        dimension = model.attributes["dimension"]
        return [_create(_WORKGROUP_OPS[op.name], op.result.type, [], dimension=dimension)]
    if op.name == "hal.interface.constant.load":
        value, kind = constants[op.attributes["ordinal"].value], op.result.type
        cast = "arith.index_castui" if isinstance(kind, ir.IndexType) else "arith.bitcast"
        return [value if kind == value.type else _create(cast, kind, [value])]
    if op.name == "hal.interface.binding.subspan":
        return [_view(op, pointers[op.attributes["binding"].value])]
    if op.name == "util.assume.int":
        return list(op.operands)
    if op.name.startswith(("hal.", "util.", "iree_", "flow.", "stream.")):
        raise Unsupported(op, f"{op.name} has no meaning outside of IREE")
    return None


def _add_kernel(function: Any, helpers: list[Any], module: Any) -> None:
    layouts = {str(op.attributes["layout"]) for op in _walk(function) if "layout" in op.attributes}
    if len(layouts) != 1 or len(function.regions[0].blocks[0].arguments):
        raise Unsupported(function, "a dispatch function has one pipeline layout and no arguments")
    layout = layouts.pop()
    bindings = layout.count("#hal.pipeline.binding")
    constants = int(found[1]) if (found := re.search(r"constants = (\d+)", layout)) else 0
    name = function.attributes["sym_name"]
    types = [ir.Type.parse("memref<1xi8>")] * bindings + [ir.IntegerType.get_signless(32)] * constants
    attributes = {
        "sym_name": name,
        "function_type": ir.TypeAttr.get(ir.FunctionType.get(types, [])),
        "kernel": ir.UnitAttr.get(),
    }
    holder = ir.Operation.create(
        "gpu.module", attributes={"sym_name": name}, regions=1, ip=ir.InsertionPoint(module.body)
    )
    with ir.InsertionPoint(holder.regions[0].blocks.append()):
        for helper in helpers:
            helper.clone()
        kernel = ir.Operation.create("gpu.func", attributes=attributes, regions=1)
    for block in list(function.regions[0].blocks):
        block.append_to(kernel.regions[0])
    arguments = [kernel.regions[0].blocks[0].add_argument(kind, function.location) for kind in types]
    for op in _walk(kernel)[1:]:
        with ir.InsertionPoint(op), op.location:
            if op.name == "func.return":
                ir.Operation.create("gpu.return")
                op.erase()
            elif (values := _replacement(op, arguments[:bindings], arguments[bindings:])) is not None:
                for result, value in zip(op.results, values, strict=True):
                    result.replace_all_uses_with(value)
                op.erase()


def convert() -> str:
    source = ir.Module.parseFile(SOURCE)
    symbols = [op for op in _walk(source.operation) if op.name in ("func.func", "memref.global")]
    dispatches = [op for op in symbols if any(inner.name.startswith("hal.interface.") for inner in _walk(op))]
    if not dispatches:
        return str(source.operation.get_asm(enable_debug_info=True))
    helpers = [op for op in symbols if op not in dispatches]
    module = ir.Module.create(source.operation.location)
    for function in dispatches:
        with function.location:
            _add_kernel(function, helpers, module)
    module.operation.verify()
    # Only custom form passes between the two MLIR builds. IREE's own memory space means global memory.
    return re.sub(r", #hal\.descriptor_type<\w+>", "", module.operation.get_asm(enable_debug_info=True))


def _error(location: Any, message: str) -> Diagnostic:
    found = re.search(r'"([^"]*)":(\d+):(\d+)', str(location))
    return (
        Diagnostic("error", message, found[1], int(found[2]), int(found[3])) if found else Diagnostic("error", message)
    )


if __name__ == "__main__":
    text, errors = "", []
    with ir.Context():
        try:
            text = convert()
        except ir.MLIRError as error:
            errors = [_error(item.location, item.message) for item in error.error_diagnostics]
        except Unsupported as error:
            errors = [_error(error.args[0].location, error.args[1])]
    sys.stdout.buffer.write(msgspec.json.encode([text, errors]))
