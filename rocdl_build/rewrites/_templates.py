"""Replaces an op by the body of a function, which a template among the step's `inputs` gives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rocdl_build.errors import ConfigError
from rocdl_build.files import decode_text
from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Value
from rocdl_build.worker.warning import current_log


def described(buffer: Value) -> dict[str, Any]:
    """What a template knows of a memref. A dynamic size is None."""
    kind = ir.MemRefType(buffer.type)
    return {
        "type": str(kind),
        "element": str(kind.element_type),
        "bits": b.bit_width(kind.element_type),
        "shape": [None if kind.is_dynamic_dim(axis) else size for axis, size in enumerate(kind.shape)],
    }


def expand(op: Op, file: str, names: Mapping[str, Any], arguments: Sequence[Value]) -> None:
    """Messages about the new ops point at the line of `op`."""
    module = _parsed(op, file, names)
    functions, wanted = ops.children(module.operation), [argument.type for argument in arguments]
    is_one_function = [function.name for function in functions] == ["func.func"]
    if (
        not is_one_function
        or ops.argument_types(functions[0]) != wanted
        or len(ops.regions(functions[0])[0].blocks) != 1
    ):
        raise Refusal(op, f"{file} must give one func.func of one block, which takes ({', '.join(map(str, wanted))})")
    for member in ops.walk(functions[0]):
        member.location = op.location
        for block in (block for region in ops.regions(member) for block in region):
            for each in block.arguments:
                each.set_location(op.location)
    for parameter, argument in zip(ops.body(functions[0]).arguments, arguments, strict=True):
        parameter.replace_all_uses_with(argument)
    for member in ops.children(functions[0])[:-1]:
        member.move_before(op)
    op.erase()


def _refuse(cause: str) -> None:
    raise ValueError(cause)


def _parsed(op: Op, file: str, names: Mapping[str, Any]) -> ir.Module:
    from rocdl_build.spec.rendering import render  # only a rewrite that finds its op pays for Jinja

    if not Path(file).is_file():
        raise Refusal(op, f"there is no template {file} among the step's `inputs`")
    try:
        rendered = render(decode_text(Path(file).read_bytes(), file), {**names, "refuse": _refuse}, file)
    except ConfigError as error:
        raise Refusal(op, f"{file}:{error.diagnostic.line}: {error.diagnostic.message}") from None
    log = current_log()
    earlier = len(log.items)
    try:
        return ir.Module.parse(rendered.text)
    except ir.MLIRError:
        cause = log.items[earlier]
        del log.items[earlier:]
        line, _ = rendered.lines[min(cause.line, len(rendered.lines)) - 1]
        raise Refusal(op, f"{file}:{line}: {cause.message}") from None
