"""Runs a stage's actions on a module, each only where it is needed.

The host code and each gpu module count as separate parts. What one part holds must not decide what runs on another,
or an edit to the host would reach the back end.
"""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from rocdl_build.plan.action import Action
from rocdl_build.protocol import Surroundings
from rocdl_build.spec import shipped
from rocdl_build.worker import copies, ops, printing, steps, warning
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Log, at_op
from rocdl_build.worker.ops import Op

_GPU_MODULE = "gpu.module"


def run_actions(
    top: Op, actions: Sequence[Action], surroundings: Mapping[str, Surroundings], log: Log
) -> Iterator[Action]:
    """Yields each action that was not skipped, once it has run."""
    contents: dict[Op, frozenset[str]] = {}
    for action in actions:
        if conditions := steps.conditions(action):
            contents = contents or _contents(top)
            parts = [part for part, names in contents.items() if all(_has_any(names, each) for each in conditions)]
        else:
            parts = [top, *ops.children(top, _GPU_MODULE)]
        anchors = _anchors(top, parts, action.nest)
        if not anchors:
            if not conditions:
                _warn_if_misplaced(top, action, log)
            continue
        step = steps.load(action)
        if action.name in surroundings:
            step = msgspec.structs.replace(step, surroundings=surroundings[action.name])
        is_shielded = step.is_local and bool(conditions) and not action.nest
        idle = [module for module in ops.children(top, _GPU_MODULE) if module not in parts] if is_shielded else []
        shown = printing.kept(action.name, log) if action.is_users else contextlib.nullcontext()
        files = step.surroundings.copies
        folder = copies.among(files) if files or step.can_write_files else contextlib.nullcontext()
        with _left_as_they_are(top, idle), warning.sent_to(log), shown, folder:
            for op in anchors:
                step.apply(op)
        log.stop_on_error()
        if not step.keeps_ops:
            contents = {}
        yield action


@functools.lru_cache(maxsize=4096)
def _has_any(names: frozenset[str], patterns: tuple[str, ...]) -> bool:
    return bool(ops.matching(names, patterns))


def _contents(top: Op) -> dict[Op, frozenset[str]]:
    """A step that needs an op which only the host can have must mean the host's, wherever the step runs."""
    contents = {part: _op_names(part) for part in (top, *ops.children(top, _GPU_MODULE))}
    of_host = contents[top].intersection(shipped.mlir_facts()["host-only"])
    return {part: frozenset(names | of_host) for part, names in contents.items()}


def _op_names(part: Op) -> set[str]:
    members = [member for member in ops.children(part) if member.name != _GPU_MODULE]
    return {part.name}.union(*map(ops.names_in, members))


def _anchors(top: Op, parts: Sequence[Op], nest: Sequence[str]) -> list[Op]:
    """The ops to run on, within these parts. `top` stands for the host code."""
    if not nest:
        return [top] if parts else []
    if nest[0] == _GPU_MODULE:
        found, nest = [part for part in parts if part != top], nest[1:]
    else:
        found = [part for part in parts if part == top]
    for name in nest:
        found = [child for op in found for child in ops.children(op, name)]
    return found


@contextlib.contextmanager
def _left_as_they_are(top: Op, modules: Sequence[Op]) -> Iterator[None]:
    """Undoes what is done to gpu modules. They cannot be taken out instead: the host code refers to them."""
    copies = {ops.symbol(module): module.clone(ip=False).operation for module in modules}
    yield
    for module in ops.children(top, _GPU_MODULE) if copies else ():
        if (copy := copies.get(ops.symbol(module))) is not None:
            ir.InsertionPoint(module).insert(copy)
            module.erase()


def _warn_if_misplaced(top: Op, action: Action, log: Log) -> None:
    if action.nest[-1] == _GPU_MODULE:
        return  # a source with no kernel gets an error of its own
    kernels = [op for module in ops.children(top, _GPU_MODULE) for op in ops.children(module) if ops.is_kernel(op)]
    hint = f"; the kernels are {kernels[0].name} here" if kernels else ""
    message = f"step '{action.name}' runs on {'/'.join(action.nest)} and finds none{hint}"
    log.add(at_op(kernels[0] if kernels else top, "warning", message))
