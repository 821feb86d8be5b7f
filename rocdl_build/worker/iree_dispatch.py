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
    "stream.dispatch.workgroup.id": "gpu.block_id",
    "stream.dispatch.workgroup.size": "gpu.block_dim",
    "stream.dispatch.workgroup.count": "gpu.grid_dim",
}
_EXPORTS = ("hal.executable.export", "stream.executable.export")
_BINDING = "!stream.binding"
# IREE's own memory space, which means global memory.
_DESCRIPTOR_SPACE = re.compile(r", #hal\.descriptor_type<\w+>")
_DYNAMIC = -(2**63)


class Unsupported(Exception):
    """Raised with the op and the cause."""


def _children(op: Any) -> list[Any]:
    return [child.operation for region in op.regions for block in region.blocks for child in block.operations]


def _walk(op: Any) -> list[Any]:
    return [op, *(found for child in _children(op) for found in _walk(child))]


def _create(name: str, kind: Any, operands: list[Any], **attributes: Any) -> Any:
    return ir.Operation.create(name, [kind], operands, attributes).result


def _index(number: int) -> Any:
    return _create("arith.constant", ir.IndexType.get(), [], value=ir.IntegerAttr.get(ir.IndexType.get(), number))


def _view(op: Any, pointer: Any, operands: list[Any]) -> Any:
    """The subspan as a view of its binding. Its byte offset moves the pointer, or else is the layout's offset."""
    kind = op.result.type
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
        return [_view(op, pointers[op.attributes["binding"].value], list(op.operands))]
    if op.name == "stream.binding.subspan":
        return [_view(op, op.operands[0], list(op.operands)[1:])]
    if op.name == "util.assume.int":
        return list(op.operands)
    if op.name.startswith(("hal.", "util.", "iree_", "flow.", "stream.")):
        raise Unsupported(op, f"{op.name} has no meaning outside of IREE")
    return None


def _name(op: Any) -> str:
    return str(op.attributes["sym_name"].value)


def _export_of(function: Any) -> Any:
    """The op beside the function's module that makes it an entry point, if there is one."""
    executable = function.parent.parent
    for op in _children(executable) if executable is not None else ():
        if op.name in _EXPORTS:
            exported = op.attributes["function_ref"].value if "function_ref" in op.attributes else _name(op)
            if exported == _name(function):
                return op
    return None


def _takes_bindings(function: Any) -> bool:
    return any(str(kind) == _BINDING for kind in function.attributes["function_type"].value.inputs)


def _is_dispatch(op: Any) -> bool:
    if op.name != "func.func" or not len(op.regions[0].blocks):
        return False
    uses_interface = any(inner.name.startswith("hal.interface.") for inner in _walk(op))
    return uses_interface or _takes_bindings(op) or _export_of(op) is not None


def _helpers(function: Any) -> list[Any]:
    """The functions and globals of its module that it uses."""
    beside = {_name(op): op for op in _children(function.parent) if op.name in ("func.func", "memref.global")}
    used = [function]
    for user in used:
        for value in (value for op in _walk(user) for value in op.attributes.values()):
            if isinstance(value, ir.FlatSymbolRefAttr) and beside.get(value.value, function) not in used:
                used.append(beside[value.value])
    return [op for op in beside.values() if op in used[1:]]


def _layout(function: Any) -> tuple[int, int]:
    """The numbers of bindings and constants that it reads through hal.interface ops."""
    export = _export_of(function)
    users = [op for op in _walk(function) if op.name.startswith("hal.") and "layout" in op.attributes]
    if not users and export is not None and "layout" in export.attributes:
        users = [export]
    layouts = {str(op.attributes["layout"]) for op in users}
    if len(layouts) > 1 or (layouts and len(function.regions[0].blocks[0].arguments)):
        raise Unsupported(function, "a dispatch function has one pipeline layout and no arguments")
    layout = layouts.pop() if layouts else ""
    constants = int(found[1]) if (found := re.search(r"constants = (\d+)", layout)) else 0
    return layout.count("#hal.pipeline.binding"), constants


def _add_kernel(function: Any, module: Any) -> None:
    bindings, constants = _layout(function)
    name, helpers = function.attributes["sym_name"], _helpers(function)
    pointer = ir.Type.parse("memref<1xi8>")
    own_arguments = list(function.regions[0].blocks[0].arguments)
    for argument in own_arguments:
        if str(argument.type) == _BINDING:
            argument.set_type(pointer)
    added = [pointer] * bindings + [ir.IntegerType.get_signless(32)] * constants
    types = [argument.type for argument in own_arguments] + added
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
    arguments = [kernel.regions[0].blocks[0].add_argument(kind, function.location) for kind in added]
    for op in _walk(kernel)[1:]:
        with ir.InsertionPoint(op), op.location:
            if op.name == "func.return":
                ir.Operation.create("gpu.return")
                op.erase()
            elif (values := _replacement(op, arguments[:bindings], arguments[bindings:])) is not None:
                for result, value in zip(op.results, values, strict=True):
                    result.replace_all_uses_with(value)
                op.erase()


def convert() -> Any:
    source = ir.Module.parseFile(SOURCE)
    everything = _walk(source.operation)
    dispatches = list(filter(_is_dispatch, everything))
    if not dispatches:
        return source
    module = ir.Module.create(source.operation.location)
    names = set()
    for op in everything:
        is_stray_kernel = op.parent is not None and op.parent.name != "gpu.module" and "gpu.kernel" in op.attributes
        if op.name in ("gpu.launch", "gpu.binary") or (is_stray_kernel and op not in dispatches):
            raise Unsupported(op, f"this {op.name} is not built beside dispatch functions; give it a file of its own")
        if op.name == "gpu.module" or op in dispatches:
            if _name(op) in names:
                raise Unsupported(op, f"two code objects would be named '{_name(op)}'; rename one, or split the file")
            names.add(_name(op))
        if op.name == "gpu.module":
            op.clone(ip=ir.InsertionPoint(module.body))
    for function in dispatches:
        with function.location:
            _add_kernel(function, module)
    module.operation.verify()
    return module


def _printed(module: Any) -> tuple[str, str]:
    """In custom and in generic form."""
    custom = module.operation.get_asm(enable_debug_info=True)
    # To the pinned MLIR a gpu.func's name is no property, so it must stand among the other attributes as well.
    for op in _walk(module.operation):
        if op.name == "gpu.func":
            op.attributes["pinned.sym_name"] = op.attributes["sym_name"]
    generic = module.operation.get_asm(enable_debug_info=True, print_generic_op_form=True)
    return _DESCRIPTOR_SPACE.sub("", custom), _DESCRIPTOR_SPACE.sub("", generic).replace("pinned.sym_name", "sym_name")


def _error(location: Any, message: str) -> Diagnostic:
    found = re.search(r'"([^"]*)":(\d+):(\d+)', str(location))
    return (
        Diagnostic("error", message, found[1], int(found[2]), int(found[3])) if found else Diagnostic("error", message)
    )


if __name__ == "__main__":
    custom, generic, errors = "", "", []
    with ir.Context():
        try:
            custom, generic = _printed(convert())
        except ir.MLIRError as error:
            errors = [_error(item.location, item.message) for item in error.error_diagnostics]
        except Unsupported as error:
            errors = [_error(error.args[0].location, error.args[1])]
    sys.stdout.buffer.write(msgspec.json.encode([custom, generic, errors]))
