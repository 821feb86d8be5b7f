"""A node of the build graph: the work behind one doit task."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from rocdl_build.cache.keys import digest
from rocdl_build.errors import BuildError, Diagnostic
from rocdl_build.files import shown
from rocdl_build.jobs import Reply
from rocdl_build.tasks.engine import Engine
from rocdl_build.tasks.folder import BuildFolder

_REMOTE = "the remote cache"


class Outcome(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a node gave, small enough for doit's state file."""

    # Everything that decided the result, under names that `explain` can print.
    settings: dict[str, Any]
    inputs: dict[str, Any]
    facts: dict[str, Any]
    digests: dict[str, str]
    files: dict[str, str]
    diagnostics: tuple[Diagnostic, ...] = ()
    seconds: float = 0.0
    # Why the task last ran, and in which build.
    reasons: tuple[str, ...] = ()
    build: int = 0


class Node:
    """Subclasses say what goes in, how the result is made, and which files it becomes."""

    # Whether the result is worth a place in the remote cache.
    is_shared = True

    def __init__(self, engine: Engine, group: str, name: str, folder: str, parents: Sequence["Node"]) -> None:
        self.engine, self.group, self.folder, self.parents = engine, group, folder, parents
        self.name = f"{group}:{task_safe(name)}" if name else group
        self.children: list[Node] = []
        self.known: Outcome | None = None
        self.was_computed = False
        for parent in parents:
            parent.children.append(self)

    def settings(self) -> dict[str, Any]:
        """What the node is told, as far as that is known before its parents have run."""
        return {}

    def inputs(self) -> dict[str, Any]:
        """Digests of what it takes from its parents."""
        raise NotImplementedError

    def recipe(self) -> Any:
        """What the cache key covers besides the toolchain."""
        return [self.settings(), self.inputs()]

    def compute(self) -> Reply:
        raise NotImplementedError

    def files(self, reply: Reply) -> dict[str, bytes]:
        raise NotImplementedError

    def targets(self, modules: Sequence[str]) -> list[str]:
        """The files that doit can be told of beforehand, given the kernel's gpu modules."""
        raise NotImplementedError

    def review(self, reply: Reply) -> Iterable[Diagnostic]:
        """Findings that depend on settings outside the cache key."""
        return ()

    def locate(self, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
        """Turns places in cached IR into places in the source as it is now."""
        return list(diagnostics)

    def all_settings(self) -> dict[str, Any]:
        engine = self.engine
        return self.settings() | {"the toolchain": engine.identity_key, _REMOTE: engine.upload_mark}

    def key(self) -> str:
        return self.engine.key(type(self).__name__, self.recipe())

    def reply(self) -> Reply:
        def compute() -> Reply:
            self.was_computed = True
            return self.compute()

        return self.engine.cache.obtain(self.key(), compute, self.is_shared)

    @property
    def outcome(self) -> Outcome:
        return self.known or self.evaluate()[0]

    def evaluate(self) -> tuple[Outcome, dict[str, bytes]]:
        """Raises BuildError."""
        reply = self.reply()
        diagnostics = reply.diagnostics if reply.failed else (*reply.diagnostics, *self.review(reply))
        if any(item.severity == "error" for item in diagnostics):
            raise NodeFailure(self.locate(diagnostics), reply.blobs.get("reproducer"))
        files = self.files(reply)
        self.known = Outcome(
            self.all_settings(),
            self.inputs(),
            reply.facts,
            {name: digest(data) for name, data in reply.blobs.items()},
            {name: digest(data) for name, data in files.items()},
            diagnostics,
            reply.seconds,
        )
        return self.known, files

    def blob(self, name: str) -> bytes:
        """Comes from the cache, or is made again if the cache has lost it."""
        expected = self.outcome.digests[name]
        data = self.reply().blobs.get(name)
        if data is None or digest(data) != expected:
            raise Unrepeatable(self)
        return data

    def reasons(self, saved: Outcome | None, folder: BuildFolder, with_inputs: bool = True) -> Iterator[str]:
        """Why the task has to run; nothing if it is up to date."""
        if saved is None:
            yield "it has no earlier result"
            return
        settings = self.all_settings()
        # A build that uploads nothing does not care where earlier ones did.
        settings[_REMOTE] = settings[_REMOTE] or saved.settings.get(_REMOTE)
        if saved.settings != settings:
            yield from _differences(saved.settings, settings)
        if with_inputs and saved.inputs != (inputs := self.inputs()):
            yield from _differences(saved.inputs, inputs)
        for name, state in folder.damaged(saved.files):
            yield f"{name} {state}"

    def descendants(self) -> set["Node"]:
        return {found for child in self.children for found in (child, *child.descendants())}


class NodeFailure(BuildError):
    def __init__(self, diagnostics: Iterable[Diagnostic], reproducer: bytes | None) -> None:
        super().__init__(diagnostics)
        self.reproducer = reproducer

    def with_replay(self, path: str) -> list[Diagnostic]:
        note = f"replay it with: rocdl-build replay {shlex.quote(shown(path))}"
        return [
            msgspec.structs.replace(item, notes=(*item.notes, note)) if item.severity == "error" else item
            for item in self.diagnostics
        ]


class Unrepeatable(BuildError):
    def __init__(self, node: Node) -> None:
        self.node = node
        super().__init__([Diagnostic("error", f"{node.name} did not give the same result twice; build again")])


def task_safe(name: str) -> str:
    """doit reads `=` as a variable and `*` as a wildcard."""
    return name.replace("%", "%25").replace("=", "%3D").replace("*", "%2A")


def _differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    changed = [name for name in new | old if old.get(name) != new.get(name)]
    reasons = []
    for name in changed:
        if name.startswith("="):
            before, after = (
                msgspec.json.encode(side.get(name)).decode().replace("null", "unset") for side in (old, new)
            )
            reasons.append(f"{name[1:]} {before} → {after}")
        elif name != "the steps" or len(changed) == 1:
            reasons.append(f"{name} changed")
    return reasons
