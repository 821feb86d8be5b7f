"""Loads a pipeline file and the files that it extends."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from rocdl_build import limits
from rocdl_build.errors import unknown
from rocdl_build.files import decode_text, read_limited, shown
from rocdl_build.spec import shipped
from rocdl_build.spec.formats import OptionTable, PipelineFile, StepTable, Value, listed
from rocdl_build.spec.options import Option, declare_option
from rocdl_build.spec.origin import Origin, kebab
from rocdl_build.spec.toml_file import read_toml

KINDS = ("run", "patterns", "transform", "rewrite")
PLAIN_NAME = r"[A-Za-z0-9][\w.-]*"


@dataclass(frozen=True)
class Step:
    name: str
    kind: str
    # The pass, the pattern sets, the script's file name or the rewrite.
    what: tuple[str, ...]
    # The text of a transform script or of the user's own rewrite.
    script: str
    # The ops that enclose the step, below the top module.
    nest: tuple[str, ...]
    after: tuple[str, ...]
    before: tuple[str, ...]
    options: Mapping[str, Value]
    when: Mapping[str, Value]
    needs: tuple[str, ...]
    stage: str
    dropped: bool
    # Declared by a file that extends other steps, so its place comes from its neighbours.
    added: bool
    origins: Mapping[str, Origin]

    @property
    def is_back_end(self) -> bool:
        return self.kind == "run" and self.what[0] == shipped.mlir_facts()["passes"]["back-end"]


@dataclass(frozen=True, eq=False)
class Pipeline:
    name: str
    frontend: str
    options: Mapping[str, Option]
    steps: Mapping[str, Step]
    # The text of each file in the `extends` chain, and of each script.
    contents: tuple[str, ...]
    origin: Origin


@dataclass
class _Draft:
    """A table as the files so far have left it, with the origin of each key."""

    added: bool
    values: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, Origin] = field(default_factory=dict)

    def update(self, table: msgspec.Struct, origin: Origin) -> None:
        given = {key: value for key, value in msgspec.structs.asdict(table).items() if value is not None}
        if any(kind in given and given[kind] != self.values.get(kind) for kind in KINDS):
            # The step now does something else, so the old options no longer apply.
            for stale in (*KINDS, "with_", "needs"):
                self.values.pop(stale, None)
        self.origins[""] = origin
        for key, value in given.items():
            if key == "with_":
                self.origins |= {f"with.{name}": origin / "with" / name for name in value}
                value = self.values.get(key, {}) | value
            elif key in ("after", "before"):
                self.origins |= {f"{key}.{name}": origin / key for name in listed(value)}
                value = [*self.values.get(key, ()), *listed(value)]
            self.values[key] = value
            self.origins[key] = origin / key.rstrip("_")


def find_pipeline(name: str, folder: Path, origin: Origin) -> Path:
    if name.endswith(".toml") or "/" in name:
        if not (path := folder / name).is_file():
            raise origin.error(f"there is no pipeline file {shown(path)}")
        return path.resolve()
    if name not in shipped.pipeline_names():
        raise origin.error(unknown("pipeline", name, shipped.pipeline_names()))
    return shipped.PIPELINES / f"{name}.toml"


def _chain(path: Path) -> list[tuple[PipelineFile, Origin]]:
    """The file and its ancestors, oldest first."""
    paths, chain = [path], []
    while True:
        file, origin = read_toml(paths[-1], PipelineFile)
        chain.append((file, origin))
        if file.extends is None:
            return chain[::-1]
        parent = find_pipeline(file.extends, paths[-1].parent, origin / "extends")
        if parent in paths:
            cycle = " -> ".join(item.name for item in [*paths[paths.index(parent) :], parent])
            raise (origin / "extends").error(f"the files extend each other: {cycle}")
        if len(paths) > limits.EXTENDS_DEPTH:
            raise (origin / "extends").error(f"the chain is over the limit of {limits.EXTENDS_DEPTH} files")
        paths.append(parent)


def load_pipeline(path: Path) -> Pipeline:
    chain = _chain(path)
    options: dict[str, _Draft] = {}
    drafts: dict[str, _Draft] = {}
    frontend = "mlir"
    for file, origin in chain:
        frontend = file.frontend or frontend
        inherited = list(drafts)
        for name, option in file.option.items():
            options.setdefault(kebab(name), _Draft(False)).update(option, origin / "option" / name)
        for name, table in file.pass_.items():
            here = origin / "pass" / name
            kinds = [kind for kind in KINDS if getattr(table, kind) is not None]
            if not kinds and name not in drafts and inherited:
                raise here.error(f"a new step needs one of {', '.join(KINDS)}; {unknown('step', name, inherited)}")
            if len(kinds) > 1 or not (kinds or name in drafts):
                raise here.error(f"a step needs exactly one of {', '.join(KINDS)}")
            drafts.setdefault(name, _Draft(bool(inherited))).update(table, here)
        if len(drafts) > limits.PIPELINE_STEPS:
            raise (origin / "pass").error(f"{len(drafts)} steps is over the limit of {limits.PIPELINE_STEPS}")
    steps = {name: _step(name, draft) for name, draft in drafts.items()}
    _check_edges(steps)
    return Pipeline(
        name=path.stem,
        frontend=frontend,
        options={
            name: declare_option(name, OptionTable(**draft.values), draft.origins[""])
            for name, draft in options.items()
        },
        steps=steps,
        contents=(*(origin.text for _, origin in chain), *(step.script for step in steps.values())),
        origin=chain[-1][1],
    )


def _step(name: str, draft: _Draft) -> Step:
    table, origins = StepTable(**draft.values), draft.origins
    kind = next(kind for kind in KINDS if kind in draft.values)
    what = listed(draft.values[kind])
    if not re.fullmatch(PLAIN_NAME, name):
        raise origins[""].error("a step's name holds letters, digits, '.', '_' and '-'")
    if table.stage is not None and not re.fullmatch(PLAIN_NAME, table.stage):
        raise origins["stage"].error("a stage's name holds letters, digits, '.', '_' and '-'")
    if kind == "run" and not re.fullmatch(PLAIN_NAME, what[0]):
        raise origins[kind].error(f"'{what[0]}' is not the name of one pass; its options go in `with`")
    if kind in ("patterns", "transform") and table.with_:
        raise origins["with_"].error(f"a {kind} step takes no options")
    return Step(
        name=name,
        kind=kind,
        what=(Path(what[0]).name,) if kind in ("transform", "rewrite") else what,
        script=_script(kind, what[0], origins[kind]) if kind in ("transform", "rewrite") else "",
        nest=_nest(table.on, origins["on"]) if table.on is not None else (),
        after=listed(table.after),
        before=listed(table.before),
        options=table.with_ or {},
        when={kebab(key): value for key, value in (table.when or {}).items()},
        needs=listed(table.needs),
        stage=table.stage or "",
        dropped=bool(table.drop),
        added=draft.added,
        origins=origins,
    )


def _script(kind: str, name: str, origin: Origin) -> str:
    assert origin.file is not None
    if kind == "rewrite" and ".py" not in name:
        if name not in shipped.rewrite_names():
            raise origin.error(unknown("rewrite", name, shipped.rewrite_names()))
        return ""
    path = origin.file.parent / (name.partition(".py:")[0] + ".py" if ".py:" in name else name)
    if not path.is_file():
        raise origin.error(f"there is no file {shown(path)}")
    text = decode_text(read_limited(path, limits.SOURCE_BYTES))
    return text.encode("utf-8", "replace").decode()


def _nest(anchor: str, origin: Origin) -> tuple[str, ...]:
    anchors = shipped.mlir_facts()["anchors"]
    if anchor not in anchors:
        raise origin.error(unknown("anchor", anchor, anchors))
    return tuple(anchors[anchor])


def _check_edges(steps: Mapping[str, Step]) -> None:
    for step in steps.values():
        for key, names in (("after", step.after), ("before", step.before)):
            for name in names:
                if name not in steps:
                    raise step.origins[f"{key}.{name}"].error(unknown("step", name, steps))
        if step.added and not (step.after or step.before):
            raise step.origins[""].error("a step added to another pipeline needs `after` or `before`")
