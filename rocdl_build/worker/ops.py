"""Small questions about operations.

The stubs lack the base class of `ir.Operation`, so mypy takes its members for Any. The functions here give them types.
"""

from __future__ import annotations

import contextlib
import functools
import io
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rocdl_build.globs import matching as matching
from rocdl_build.spec import shipped
from rocdl_build.worker import bindings
from rocdl_build.worker.bindings import ir, passmanager

if TYPE_CHECKING:
    Op = ir.Operation
    Type = ir.Type
    Value = ir.Value[ir.Type]
else:
    # Stand-ins, so that a module can be imported where the bindings are not loaded.
    Op = Type = Value = Any

# In the text of any location that carries debug information.
DEBUG_INFO = b"#llvm.di_"


def walk(root: Op) -> list[Op]:
    """Every op at or below `root`, outer ops first."""
    found: list[Op] = []
    advance = ir.WalkResult.ADVANCE

    def visit(op: Op) -> ir.WalkResult:
        found.append(op)
        return advance

    root.walk(visit, ir.WalkOrder.PRE_ORDER)
    return found


def names_in(root: Op) -> set[str]:
    """Of the ops at or below `root`. It keeps no op, which is quicker than `walk`."""
    found: set[str] = set()
    advance = ir.WalkResult.ADVANCE

    def visit(op: Op) -> ir.WalkResult:
        found.add(op.name)
        return advance

    root.walk(visit)
    return found


def find(root: Op, *names: str) -> list[Op]:
    found: list[Op] = []
    advance = ir.WalkResult.ADVANCE

    def visit(op: Op) -> ir.WalkResult:
        if op.name in names:
            found.append(op)
        return advance

    root.walk(visit, ir.WalkOrder.PRE_ORDER)
    return found


def is_registered(name: str) -> bool:
    return bool(_context().is_registered_operation(name))


def is_dialect(name: str) -> bool:
    try:
        _context().get_dialect_descriptor(name)
    except ValueError:
        return False
    return True


def _context() -> ir.Context:
    context = ir.Context.current
    assert context is not None
    return context


def operands(op: Op) -> list[Value]:
    return list(op.operands)


def results(op: Op) -> list[Value]:
    return list(op.results)


def result(op: Op) -> Value:
    """The result of an op that has exactly one."""
    only: Value = op.result
    return only


def regions(op: Op) -> list[ir.Region]:
    return list(op.regions)


def body(op: Op) -> ir.Block:
    return regions(op)[0].blocks[0]


def has_body(function: Op) -> bool:
    return len(regions(function)[0].blocks) > 0


def children(op: Op, name: str = "") -> list[Op]:
    """By a walk, since going through a block makes the bindings import the Python classes of each op's dialect."""
    seen: list[Op] = []
    advance, skip = ir.WalkResult.ADVANCE, ir.WalkResult.SKIP

    def visit(each: Op) -> ir.WalkResult:
        seen.append(each)
        return advance if len(seen) == 1 else skip

    op.walk(visit, ir.WalkOrder.PRE_ORDER)
    ops = seen[1:]
    return [child for child in ops if child.name == name] if name else ops


def parent(op: Op) -> Op:
    holder: Op | None = op.parent
    if holder is None:
        raise LookupError(f"{op.name} has no parent")
    return holder


def enclosing(op: Op, *names: str) -> Op:
    """The nearest op with one of these names, starting at `op` itself."""
    found: Op | None = op
    while found is not None:
        if found.name in names:
            return found
        found = found.parent
    raise LookupError(f"{op.name} is not inside {' or '.join(names)}")


def is_inside(op: Op, outer: Op) -> bool:
    """Whether `op` is at or below `outer`."""
    found: Op | None = op
    while found is not None and found != outer:
        found = found.parent
    return found is not None


def attributes(op: Op) -> dict[str, ir.Attribute]:
    """A copy: changing it does not change the op."""
    return dict(op.attributes.items())


def attribute(op: Op, name: str, default: Any = None) -> Any:
    """The Python value of an attribute of any kind that has one."""
    return op.attributes[name].value if name in op.attributes else default


def integer_attribute(op: Op, name: str, default: int | None = None) -> int:
    """Without a default, the op must have the attribute."""
    if default is not None and name not in op.attributes:
        return default
    return ir.IntegerAttr(op.attributes[name]).value


def integer_array(op: Op, name: str) -> list[int]:
    array = op.attributes[name]
    if not isinstance(array, ir.DenseI32ArrayAttr | ir.DenseI64ArrayAttr):
        raise TypeError(f"{name} of {op.name} is not an array of i32 or i64")
    return list(array)


def argument_types(function: Op) -> list[Type]:
    """Of a function of any dialect, without its memory attributions."""
    inputs: list[Type] = attribute(function, "function_type").inputs
    return inputs


def symbol(op: Op) -> str:
    return str(attribute(op, "sym_name"))


def is_kernel(op: Op) -> bool:
    """Whether it is a function that is marked as a kernel, in any dialect's way."""
    if op.name not in ("gpu.func", "func.func", "llvm.func"):
        return False
    if op.name == "gpu.func" and "kernel" in op.attributes:
        return True
    if any(mark in op.attributes for mark in shipped.mlir_facts()["kernel-marks"]):
        return True
    return "CConv" in op.attributes and "_kernel" in str(op.attributes["CConv"])


def holds_launch(root: Op) -> bool:
    """Whether there is a gpu.launch below it, or a mapped loop, which on the host becomes one."""
    found = find(root, "gpu.launch", "scf.forall", "scf.parallel")
    return any(op.name == "gpu.launch" or "mapping" in op.attributes for op in found)


def holds_portable_code(root: Op) -> bool:
    return bool(matching(names_in(root), shipped.mlir_facts()["portable"]["ops"]))


def first_object(binary: Op) -> bytes:
    """What a gpu.binary holds for its first target."""
    gpu = bindings.submodule("_mlir_libs._mlirDialectsGPU")
    return bytes(gpu.ObjectAttr(ir.ArrayAttr(binary.attributes["objects"])[0]).object)


def parse_as(name: str, data: bytes) -> ir.Module:
    """Parses from a file, because only that gives locations a file name of our choice."""
    Path(name).write_bytes(data)
    return ir.Module.parseFile(name)


def bytecode(op: Op) -> bytes:
    buffer = io.BytesIO()
    op.write_bytecode(buffer)
    return buffer.getvalue()


def text(op: Op, locations: bool = False) -> bytes:
    printed: bytes = op.get_asm(binary=True, assume_verified=True, enable_debug_info=locations)
    return printed


def text_to_search(op: Op) -> str:
    """In a local scope, or MLIR would go through all that is around the op."""
    printed: bytes = op.get_asm(binary=True, assume_verified=True, use_local_scope=True, large_elements_limit=1)
    return printed.decode(errors="replace")


def run_passes(pipeline: str, op: Op) -> None:
    """Callers verify once when they are done, which costs less than after each pass."""
    is_reusable = pipeline.partition("(")[2].removesuffix(")") in shipped.mlir_facts()["passes"]["reusable"]
    (kept_manager(op.context, pipeline) if is_reusable else _manager(pipeline)).run(op)


def _manager(pipeline: str) -> passmanager.PassManager:
    manager = passmanager.PassManager.parse(pipeline)
    manager.enable_verifier(False)
    return manager


@functools.cache
def kept_manager(context: ir.Context, pipeline: str) -> passmanager.PassManager:
    """It holds on to the context, so whoever drops that must clear this cache first."""
    return _manager(pipeline)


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


def replace_contents(top: Op, new: Op) -> None:
    """Gives a top module the ops and attributes of another."""
    discarded = ir.Module.create()
    _move_contents(top, discarded.operation)
    _move_contents(new, top)


@contextlib.contextmanager
def lent(top: Op, holder: Op) -> Iterator[Op]:
    """Moves the contents of a top module, which cannot move itself, to a new module in `holder` and back."""
    stand_in = ir.Operation.create("builtin.module", regions=1, loc=top.location, ip=ir.InsertionPoint(body(holder)))
    regions(stand_in)[0].blocks.append()
    _move_contents(top, stand_in)
    yield stand_in
    _move_contents(stand_in, top)
