"""Loads a pipeline: its merged tables, checked, as frozen values."""

import os
import re
import weakref
from collections.abc import Mapping
from pathlib import Path

from rocdl_build import limits
from rocdl_build.errors import unknown
from rocdl_build.files import located, read_text, shown
from rocdl_build.spec import shipped
from rocdl_build.spec.formats import STEP_KINDS, GroupTable, OptionTable, StepTable, listed
from rocdl_build.spec.options import DEVICE_ONLY, declare_option
from rocdl_build.spec.origin import Origin, kebab
from rocdl_build.spec.pipeline import GROUP_PREFIX, PLAIN_NAME, Group, Pipeline, Step
from rocdl_build.spec.pipeline_drafts import EDGES, Draft, Drafts
from rocdl_build.spec.pipeline_files import read_generations

# The last one from each file, for as long as something holds it.
_loaded: "weakref.WeakValueDictionary[Path, Pipeline]" = weakref.WeakValueDictionary()


def load_pipeline(path: Path) -> Pipeline:
    """While its files are the same it gives the same object, so that what was planned from that stays valid."""
    last = _loaded.get(path)
    if last is not None and last.is_shipped:
        return last
    pipeline = _read_pipeline(path)
    if last is not None and list(last.files.items()) == list(pipeline.files.items()) and last.steps == pipeline.steps:
        return last
    _loaded[path] = pipeline
    return pipeline


def _read_pipeline(path: Path) -> Pipeline:
    drafts, frontend = Drafts(), "mlir"
    files: dict[Path, str] = {}
    for generation in read_generations(path):
        drafts.add(generation)
        for file, origin in generation:
            assert origin.file is not None
            frontend = file.frontend or frontend
            files[origin.file] = origin.text
    options = {DEVICE_ONLY.name: DEVICE_ONLY} | {
        name: declare_option(name, OptionTable(**draft.values), draft.origins[""])
        for name, draft in drafts.options.items()
    }
    steps = {name: _step(name, draft, files) for name, draft in drafts.steps.items()}
    groups = {name: _group(name, drafts) for name in drafts.groups}
    _check_places(drafts)
    return Pipeline(path.stem, frontend, options, steps, groups, files, Origin(path, (), files[path]))


def _step(name: str, draft: Draft, files: dict[Path, str]) -> Step:
    """Adds the step's script to `files`."""
    table, origins = StepTable(**draft.values), draft.origins
    kind = next(kind for kind in STEP_KINDS if kind in draft.values)
    what, script = listed(draft.values[kind]), ""
    if not draft.is_vacated:
        _check_name("step", name, origins[""])
    if table.stage is not None:
        _check_name("stage", table.stage, origins["stage"])
    if kind == "run" and not re.fullmatch(PLAIN_NAME, what[0]):
        raise origins[kind].error(f"'{what[0]}' is not the name of one pass; its options go in `with`")
    if table.with_ and not STEP_KINDS[kind].takes_options:
        raise origins["with_"].error(f"a {kind} step takes no options")
    if kind == "command":
        _check_command(table, origins)
    if table.inputs:
        _check_inputs(kind, what, origins["inputs"])
    if kind == "rewrite" and ".py" not in what[0]:
        if what[0] not in shipped.rewrite_names():
            raise origins[kind].error(unknown("rewrite", what[0], shipped.rewrite_names()))
    elif STEP_KINDS[kind].names_file:
        path = _script_path(what[0], origins[kind])
        # A stray byte in a comment must not stop the text from travelling as UTF-8.
        script = files[path] = read_text(path, limits.SOURCE_BYTES).encode("utf-8", "replace").decode()
        # Among copies of its inputs it keeps its place, so that it finds the modules beside it.
        folder = os.path.relpath(path.parent, origins["inputs"].folder) if table.inputs else ""
        what = (str(Path(folder, Path(what[0]).name)),)
    return Step(
        name=name,
        kind=kind,
        what=what,
        script=script,
        inputs=listed(table.inputs),
        nest=_nest(table.on, origins["on"]) if table.on is not None else (),
        group=table.group or "",
        after=listed(table.after),
        before=listed(table.before),
        options=table.with_ or {},
        when={kebab(key): value for key, value in (table.when or {}).items()},
        needs=listed(table.needs),
        stage=table.stage or "",
        dropped=bool(table.drop),
        workaround=table.workaround or "",
        added=draft.added,
        origins=origins,
    )


def _check_command(table: StepTable, origins: Mapping[str, Origin]) -> None:
    if not (table.command and table.command[0]):
        raise origins["command"].error('name a program and its arguments, as in ["my-opt", "--my-pass"]')
    if table.on is not None and _nest(table.on, origins["on"]):
        raise origins["on"].error("a command gets the whole module; let its own arguments choose the ops")


def _check_inputs(kind: str, what: tuple[str, ...], origin: Origin) -> None:
    passes = shipped.mlir_facts()["passes"]
    if kind == "patterns":
        raise origin.error("a patterns step reads no files")
    if kind == "run" and what[0] in (passes["attach-target"], passes["back-end"]):
        raise origin.error("these files would be read by the back end; name them in a kernel's `link` list")


def _group(name: str, drafts: Drafts) -> Group:
    draft = drafts.groups[name]
    table = GroupTable(**draft.values)
    _check_name("group", name, draft.origins[""])
    members = {key: step for key, step in drafts.steps.items() if step.values.get("group") == name}
    if not members:
        hint = unknown("group", name, drafts.groups) if draft.added else f'give one `group = "{name}"`'
        raise draft.origins[""].error(f"no step is in this group; {hint}")
    chain = tuple(key for key, step in members.items() if step.is_chained)
    return Group(name, chain, listed(table.after), listed(table.before), table.help or "", draft.origins)


def _check_name(what: str, name: str, origin: Origin) -> None:
    if not re.fullmatch(PLAIN_NAME, name):
        raise origin.error(f"a {what}'s name holds letters, digits, '.', '_' and '-'")


def _script_path(name: str, origin: Origin) -> Path:
    assert origin.file is not None
    path = located(re.sub(r"(?<=\.py):.*", "", name), origin.file.parent)
    if not path.is_file():
        raise origin.error(f"there is no file {shown(path)}")
    return path


def _nest(anchor: str, origin: Origin) -> tuple[str, ...]:
    anchors = shipped.mlir_facts()["anchors"]
    if anchor not in anchors:
        raise origin.error(unknown("anchor", anchor, anchors))
    return tuple(anchors[anchor])


def _check_places(drafts: Drafts) -> None:
    groups = {GROUP_PREFIX + name: draft for name, draft in drafts.groups.items()}
    for draft in (*drafts.steps.values(), *groups.values()):
        for key in EDGES:
            for name in draft.values.get(key, ()):
                if name not in drafts.steps and name not in groups:
                    raise draft.origins[f"{key}.{name}"].error(_unknown_place(name, drafts))
    for draft in drafts.steps.values():
        group = draft.values.get("group")
        if group is not None and group not in drafts.groups:
            raise draft.origins["group"].error(unknown("group", group, drafts.groups))
        if draft.added and not any(draft.values.get(key) for key in (*EDGES, "group")):
            raise draft.origins[""].error("a step added to another pipeline needs `after` or `before`, or a `group`")
    for draft in groups.values():
        if draft.added and not any(draft.values.get(key) for key in EDGES):
            raise draft.origins[""].error("a group added to another pipeline needs `after` or `before`")


def _unknown_place(name: str, drafts: Drafts) -> str:
    if name.startswith(GROUP_PREFIX):
        return unknown("group", name.removeprefix(GROUP_PREFIX), drafts.groups)
    if name in drafts.groups:
        return f"'{name}' is a group; write '{GROUP_PREFIX}{name}'"
    return unknown("step", name, drafts.step_names())
