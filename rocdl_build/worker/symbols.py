"""Questions about the functions and globals of a module."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op

FUNCTIONS = ("func.func", "llvm.func")
GLOBALS = ("memref.global", "llvm.mlir.global")


def by_name(module: Op) -> dict[str, Op]:
    return {ops.symbol(op): op for op in ops.children(module) if "sym_name" in op.attributes}


def is_declaration(op: Op) -> bool:
    if op.name == "memref.global":
        return "initial_value" not in op.attributes
    if op.name == "llvm.mlir.global":
        return "external" in str(op.attributes["linkage"]) and "value" not in op.attributes and not ops.has_body(op)
    return op.name in FUNCTIONS and not ops.has_body(op)


def is_private(op: Op) -> bool:
    linkage = str(ops.attributes(op).get("linkage"))
    return ops.attribute(op, "sym_visibility") == "private" or "internal" in linkage or "private" in linkage


def kind(op: Op) -> str:
    """Its op and its type, in which a declaration and a definition must agree."""
    types = [op.attributes[name] for name in ("function_type", "type", "global_type") if name in op.attributes]
    space = ops.integer_attribute(op, "addr_space", 0)
    return " ".join([op.name, *map(str, types), *([f"in address space {space}"] if space else [])])


def names_used(members: Iterable[Op]) -> list[str]:
    """The outermost name of each reference, in the order of the text. What a gpu module names is its own."""
    everything = [op for member in members if member.name != "gpu.module" for op in ops.walk(member)]
    attributes = [attribute for op in everything for attribute in ops.attributes(op).values()]
    return list(dict.fromkeys(name for attribute in attributes for name in _names_in(attribute)))


def _names_in(attribute: ir.Attribute) -> Iterator[str]:
    if isinstance(attribute, ir.FlatSymbolRefAttr):
        yield attribute.value
    elif isinstance(attribute, ir.SymbolRefAttr):
        yield attribute.value[0]
    elif isinstance(attribute, ir.ArrayAttr):
        for element in attribute:
            yield from _names_in(element)
