"""Makes one module of nested and sibling modules, since passes and the back end look only at the top one."""

import itertools
from collections.abc import Container

from rocdl_build.worker import ops, schedules, symbols
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Log, Refusal, at_op
from rocdl_build.worker.ops import Op

_MODULE = "builtin.module"
_LAYOUT = "dlti.dl_spec"


def flattened(top: Op, log: Log) -> Op:
    while [child.name for child in ops.children(top)] == [_MODULE]:
        top = ops.children(top)[0].detach_from_parent().operation
    merge_inner_modules(top, log)
    return top


def merge_inner_modules(top: Op, log: Log) -> None:
    if any(map(_has_device_code, _inner_modules(top))):
        _absorb_inner_modules(top, log)


def _inner_modules(module: Op) -> list[Op]:
    """A module of transform scripts is no part of the program."""
    return [inner for inner in ops.children(module, _MODULE) if not schedules.is_schedule(inner)]


def _has_device_code(module: Op) -> bool:
    has_kernel = any(op.name in ("gpu.module", "gpu.binary") or ops.is_kernel(op) for op in ops.walk(module))
    return has_kernel or ops.holds_launch(module) or ops.holds_portable_code(module)


def _absorb_inner_modules(module: Op, log: Log) -> None:
    inner_modules = _inner_modules(module)
    for inner in inner_modules:
        _absorb_inner_modules(inner, log)
        if "sym_name" in inner.attributes:
            del inner.attributes["sym_name"]
    _share_layout(module, inner_modules)
    _check_schedules(module, inner_modules)
    for inner in inner_modules:
        _settle_names(module, inner, log)
        for member in ops.children(inner):
            member.move_before(inner)
        for mark in ("gpu.container_module", schedules.MARK):
            if mark in inner.attributes:
                module.attributes[mark] = ir.UnitAttr.get()
        inner.erase()


def _check_schedules(module: Op, inner_modules: list[Op]) -> None:
    """Once merged, each would apply to the others' code too."""
    everywhere = schedules.parts(module)
    for inner in inner_modules:
        if 0 < len(own := schedules.parts(inner)) < len(everywhere):
            cause = "a schedule applies to the whole source, and another module has one too"
            raise Refusal(own[0], f"{cause}; give each a file of its own, or put all schedules in the top module")


def _share_layout(module: Op, inner_modules: list[Op]) -> None:
    outer = ops.attributes(module).get(_LAYOUT)
    layouts = [ops.attributes(inner).get(_LAYOUT, outer) for inner in inner_modules]
    has_own_code = len(ops.children(module)) > len(ops.children(module, _MODULE))
    for inner, layout in zip(inner_modules, layouts, strict=True):
        if str(layout) != str(outer if has_own_code else layouts[0]):
            raise Refusal(inner, f"this module's {_LAYOUT} differs from its neighbours'; give it a file of its own")
        if layout is not None:
            module.attributes[_LAYOUT] = layout


def _settle_names(outer: Op, inner: Op, log: Log) -> None:
    """A name stays with its first definition. A declaration keeps its name, since that is all it has."""
    earlier, later = symbols.by_name(outer), symbols.by_name(inner)
    taken = {*earlier, *later, *(name for other in _inner_modules(outer) for name in symbols.by_name(other))}
    for name, second in later.items():
        if (first := earlier.get(name)) is None:
            continue
        if not (symbols.is_declaration(first) or symbols.is_declaration(second)):
            taken.add(_rename(second, taken, log))
        elif symbols.kind(first) != symbols.kind(second):
            raise Refusal(
                second, f"another module has '{name}' with another type, and one only declares it; rename one"
            )
        elif symbols.is_declaration(second):
            second.erase()
        else:
            first.erase()


def _rename(op: Op, taken: Container[str], log: Log) -> str:
    old = ops.symbol(op)
    new = next(name for number in itertools.count(2) if (name := f"{old}_{number}") not in taken)
    for member in ops.children(ops.parent(op)):
        if member.name in ("gpu.module", _MODULE):
            continue  # the names in there are its own
        ir.SymbolTable.replace_all_symbol_uses(old, new, member)
    op.attributes["sym_name"] = ir.StringAttr.get(new)
    if ops.attribute(op, "sym_visibility") != "private":
        log.add(at_op(op, "warning", f"another module has '{old}' too, so this one is built as '{new}'"))
    return new
