"""Small questions about operations."""

import contextlib
import fnmatch
import io
from collections.abc import Iterable, Iterator
from typing import Any

from rocdl_build.worker.bindings import ir, passmanager

Op = Any
Value = Any
Type = Any


def walk(root: Op) -> list[Op]:
    """Every op at or below `root`, outer ops first."""
    found: list[Op] = []
    advance = ir.WalkResult.ADVANCE

    def visit(op: Op) -> Any:
        found.append(op)
        return advance

    root.walk(visit, ir.WalkOrder.PRE_ORDER)
    return found


def find(root: Op, *names: str) -> list[Op]:
    return [op for op in walk(root) if op.name in names]


def matching(names: Iterable[str], patterns: Iterable[str]) -> set[str]:
    distinct = set(names)
    return {name for pattern in patterns for name in fnmatch.filter(distinct, pattern)}


def body(op: Op) -> Any:
    return op.regions[0].blocks[0]


def has_body(function: Op) -> bool:
    return len(function.regions[0].blocks) > 0


def children(op: Op, name: str = "") -> list[Op]:
    ops = [child.operation for region in op.regions for block in region.blocks for child in block.operations]
    return [child for child in ops if child.name == name] if name else ops


def enclosing(op: Op, *names: str) -> Op:
    while op is not None and op.name not in names:
        op = op.parent
    return op


def attribute(op: Op, name: str, default: Any = None) -> Any:
    """The Python value of an integer or string attribute."""
    return op.attributes[name].value if name in op.attributes else default


def symbol(op: Op) -> str:
    return str(attribute(op, "sym_name"))


def is_kernel(op: Op) -> bool:
    marks = {"gpu.func": ("kernel",), "llvm.func": ("rocdl.kernel",)}.get(op.name, ())
    convention = str(op.attributes["CConv"]) if "CConv" in op.attributes else ""
    return any(mark in op.attributes for mark in marks) or "amdgpu_kernel" in convention


def bytecode(op: Op) -> bytes:
    buffer = io.BytesIO()
    op.write_bytecode(buffer)
    return buffer.getvalue()


def text(op: Op, locations: bool = False) -> bytes:
    printed: bytes = op.get_asm(binary=True, assume_verified=True, enable_debug_info=locations)
    return printed


def run_passes(pipeline: str, op: Op) -> None:
    """Callers verify once when they are done, which costs less than after each pass."""
    manager = passmanager.PassManager.parse(pipeline)
    manager.enable_verifier(False)
    manager.run(op)


def adopt(parent: Op, op: Op) -> None:
    """Moves `op`, attached or not, to the end of `parent`."""
    if op.attached:
        op.detach_from_parent()
    body(parent).append(op)


def _move_contents(source: Op, destination: Op) -> None:
    for name in list(destination.attributes.keys()):
        del destination.attributes[name]
    for name in source.attributes:
        destination.attributes[name] = source.attributes[name]
    for child in children(source):
        adopt(destination, child)


@contextlib.contextmanager
def lent(top: Op, holder: Op) -> Iterator[Op]:
    """Moves the contents of a top module, which cannot move itself, to a new module in `holder` and back."""
    stand_in = ir.Operation.create("builtin.module", regions=1, loc=top.location, ip=ir.InsertionPoint(body(holder)))
    stand_in.regions[0].blocks.append()
    _move_contents(top, stand_in)
    yield stand_in
    _move_contents(stand_in, top)
