"""Runs a stage's actions on a module: passes, pattern sets, transform scripts and rewrites."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rocdl_build import rewrites
from rocdl_build.plan.pass_text import nested, pass_text
from rocdl_build.plan.stages import Action
from rocdl_build.spec import shipped
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Log, Refusal, at_op
from rocdl_build.worker.ops import Op

Rewrite = Callable[[Op, dict[str, Any]], object]


def run_actions(top: Op, actions: Sequence[Action], log: Log, singly: bool = False) -> Iterator[Action]:
    """Neighbouring passes share one pass manager. With `singly` they do not, and each action is yielded once run."""
    waiting: list[Action] = []
    present: set[str] | None = None

    def flush() -> None:
        nonlocal present
        if waiting:
            ops.run_passes(nested((action.nest, action.text) for action in waiting), top)
            log.stop_on_error()
            waiting.clear()
            present = None

    for action in actions:
        if action.needs:
            flush()
            present = {op.name for op in ops.walk(top)} if present is None else present
            if not ops.matching(present, action.needs):
                continue
        elif action.nest[-1:] not in ((), ("gpu.module",)):
            flush()
            _warn_if_misplaced(top, action, log)
        if action.kind == "run":
            waiting.append(action)
        else:
            flush()
            for op in anchors(top, action.nest):
                (_rewrite if action.kind == "rewrite" else transform)(op, action)
            log.stop_on_error()
            present = None
        if singly:
            flush()
            yield action
    flush()


def anchors(top: Op, nest: Sequence[str]) -> list[Op]:
    found = [top]
    for name in nest:
        found = [child for op in found for child in ops.children(op, name)]
    return found


def _warn_if_misplaced(top: Op, action: Action, log: Log) -> None:
    if not anchors(top, action.nest):
        kernels = [op for module in anchors(top, ["gpu.module"]) for op in ops.children(module) if ops.is_kernel(op)]
        hint = f"; the kernels are {kernels[0].name} here" if kernels else ""
        message = f"step '{action.name}' runs on {'/'.join(action.nest)} and finds none{hint}"
        log.add(at_op(kernels[0] if kernels else top, "warning", message))


def load_rewrite(action: Action) -> Rewrite:
    file, _, function = action.what[0].partition(":")
    namespace: dict[str, Any] = {"__name__": file.removesuffix(".py")}
    if not file.endswith(".py"):
        return lambda op, options: rewrites.load(file, options).apply(op)
    exec(compile(action.script, file, "exec"), namespace)
    if not callable(found := namespace.get(function or "rewrite")):
        raise LookupError(f"{file} has no function '{function or 'rewrite'}'")
    return found  # type: ignore[no-any-return]


def describe_exception(error: BaseException, action: Action) -> str:
    file = action.what[0].partition(":")[0]
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return f"{type(error).__name__}: {error}" + (f" ({file}:{lines[-1]})" if lines else "")


def _rewrite(op: Op, action: Action) -> None:
    try:
        with op.location:
            load_rewrite(action)(op, dict(action.options))
    except (Refusal, ir.MLIRError):
        raise
    except (Exception, SystemExit) as error:
        raise Refusal(op, f"step '{action.name}' raised {describe_exception(error, action)}") from None
    if action.script:
        op.verify()


def transform_script(action: Action) -> str:
    if action.kind == "transform":
        return action.script
    sets = "\n".join(f"transform.apply_patterns.{name}" for name in action.what)
    return f"""module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @__transform_main(%root: !transform.any_op {{transform.readonly}}) {{
        transform.apply_patterns to %root {{ {sets} }} : !transform.any_op
        transform.yield
      }}
    }}"""


def transform(op: Op, action: Action) -> None:
    """The interpreter wants script and payload below one root, so the payload moves there for the while."""
    top = ops.enclosing(op, "builtin.module")
    holder, script = ir.Module.create(), ir.Module.parse(transform_script(action))
    ops.body(holder.operation).append(script.operation.clone(ip=False))
    with ops.lent(top, holder.operation) as payload:
        root = payload if op == top else op
        root.attributes["transform.target_tag"] = ir.StringAttr.get("payload")
        interpreter = shipped.mlir_facts()["passes"]["transform-interpreter"]
        options = {"debug-payload-root-tag": "payload", "disable-expensive-checks": "true"}
        ops.run_passes(nested([((), pass_text(interpreter, options))]), holder.operation)
        for survivor in anchors(payload, action.nest):
            if "transform.target_tag" in survivor.attributes:
                del survivor.attributes["transform.target_tag"]
