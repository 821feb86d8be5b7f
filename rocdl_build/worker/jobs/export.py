"""The job that turns lowered gpu modules into plain data, for the simulator."""

import re

import msgspec

from rocdl_build.digests import Blobs
from rocdl_build.protocol import ASSERT_MARK, Exported, ExportJob
from rocdl_build.runtime import program
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Log, place_of_op
from rocdl_build.worker.ops import Op, Value

# What comes before the data in a resource: its alignment, in four bytes.
_RESOURCE_HEADER_DIGITS = 8


def run(job: ExportJob, log: Log, blobs: Blobs) -> Exported:
    parsed = ir.Module.parse(job.ir)
    modules = {ops.symbol(module): _module(module) for module in ops.children(parsed.operation, "gpu.module")}
    return Exported(blobs.add(msgspec.msgpack.encode(modules)))


def _module(module: Op) -> program.Module:
    functions = {ops.symbol(op): _function(op) for op in ops.children(module, "llvm.func") if ops.has_body(op)}
    return program.Module(functions, {ops.symbol(op): _global(op) for op in ops.children(module, "llvm.mlir.global")})


def _global(op: Op) -> program.Global:
    value = ops.attributes(op).get("value")
    is_string = isinstance(value, ir.StringAttr)
    return program.Global(
        type=str(op.attributes["global_type"]),
        attributes={name: _attribute(each) for name, each in ops.attributes(op).items() if name != "value"},
        string=ir.StringAttr(value).value_bytes if value is not None and is_string else None,
        constant=None if value is None or is_string else _constant(op),
        initializer=_function(op) if ops.has_body(op) else None,
        place=place_of_op(op),
    )


def _constant(op: Op) -> str:
    """The text of an op's `value`, with a resource's data spelt out."""
    text = str(op.attributes["value"])
    if resource := re.match(r"dense_resource<(.*?)>", text):
        printed = ops.text(ops.enclosing(op, "builtin.module")).decode("utf-8", "replace")
        if data := re.search(rf'\s{re.escape(resource[1])}: "0x(\w*)"', printed):
            return f'dense<"0x{data[1][_RESOURCE_HEADER_DIGITS:]}">'
    return text


def _function(function: Op) -> program.Function:
    blocks = list(ops.regions(function)[0].blocks)
    members = [[child.operation for child in block.operations] for block in blocks]
    values: list[Value] = [argument for block in blocks for argument in block.arguments]
    values += [result for block in members for op in block for result in ops.results(op)]
    numbers = {value: number for number, value in enumerate(values)}
    block_numbers = {block: number for number, block in enumerate(blocks)}

    def exported(op: Op) -> program.Op:
        return program.Op(
            name=op.name,
            operands=tuple(numbers[value] for value in ops.operands(op)),
            results=tuple(numbers[value] for value in ops.results(op)),
            attributes=_op_attributes(op),
            successors=tuple(block_numbers[block] for block in op.successors),
            place=place_of_op(op),
        )

    return program.Function(
        types=tuple(str(value.type) for value in values),
        blocks=tuple(
            program.Block(tuple(numbers[argument] for argument in block.arguments), tuple(map(exported, own)))
            for block, own in zip(blocks, members, strict=True)
        ),
        attributes={name: _attribute(value) for name, value in ops.attributes(function).items()},
        place=place_of_op(function),
    )


def _op_attributes(op: Op) -> dict[str, program.Attribute]:
    if op.name == "llvm.mlir.constant":
        return {"value": _constant(op)}
    attributes = {name: _attribute(value) for name, value in ops.attributes(op).items()}
    if op.name == "llvm.intr.trap" and (message := _assert_message(op.location)) is not None:
        attributes["assertion"] = message
    return attributes


def _assert_message(location: ir.Location) -> str | None:
    if isinstance(location, ir.NameLoc) and location.name_str.startswith(ASSERT_MARK):
        return location.name_str.removeprefix(ASSERT_MARK)
    return _assert_message(location.callee) if isinstance(location, ir.CallSiteLoc) else None


def _attribute(attribute: ir.Attribute) -> program.Attribute:
    if isinstance(attribute, ir.BoolAttr | ir.IntegerAttr):
        return int(attribute.value)
    if isinstance(attribute, ir.DenseI32ArrayAttr | ir.DenseI64ArrayAttr):
        return list(attribute)
    if isinstance(attribute, ir.StringAttr):
        return attribute.value_bytes.decode("utf-8", "replace")
    return attribute.value if isinstance(attribute, ir.FlatSymbolRefAttr) else str(attribute)
