"""The nodes that take a source, stage by stage, to code objects."""

import bisect
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from rocdl_build import limits
from rocdl_build.artifacts.code_object import KernelInfo
from rocdl_build.artifacts.soundness import Request, check_budget
from rocdl_build.cache.keys import digest, key_of
from rocdl_build.errors import Diagnostic
from rocdl_build.files import read_limited, shown
from rocdl_build.jobs import NORMALISED, SOURCE, Job, Reply
from rocdl_build.plan.matrix import TargetPlan
from rocdl_build.plan.stages import Stage
from rocdl_build.spec import shipped
from rocdl_build.spec.project import Kernel
from rocdl_build.tasks.engine import Engine
from rocdl_build.tasks.node import Node

replace = msgspec.structs.replace


class InputNode(Node):
    """Normalises the source. An edit that changes no op ends here."""

    def __init__(self, engine: Engine, kernel: Kernel, keep_targets: bool) -> None:
        super().__init__(engine, "stage", f"{kernel.name}/00-input", kernel.name, ())
        self.kernel, self.root = kernel, self
        # Read once, so that the digest and the result agree even if the file is edited during the build.
        self.source = read_limited(kernel.source, limits.SOURCE_BYTES)
        self.libraries = [read_limited(path, limits.SOURCE_BYTES) for path in kernel.link]
        self.source_digest = digest(self.source)
        self.library_digests = list(map(digest, self.libraries))
        frontend = kernel.pipeline.frontend if kernel.after is None else "mlir"
        self.params = {"frontend": frontend, "keep-targets": keep_targets}

    def settings(self) -> dict[str, Any]:
        return {"the source": self.source_digest} | {f"={name}": value for name, value in self.params.items()}

    def inputs(self) -> dict[str, Any]:
        return {}

    def compute(self) -> Reply:
        return self.engine.run(Job("parse", self.params | {"isolated": True}, {"source": self.source}))

    def files(self, reply: Reply) -> dict[str, bytes]:
        return {self.targets(())[0]: reply.blobs["ir"]}

    def targets(self, modules: Sequence[str]) -> list[str]:
        return [f"{self.folder}/{NORMALISED}"]

    @functools.cached_property
    def _places(self) -> list[tuple[int, tuple[str, int, int]]]:
        return sorted(msgspec.json.decode(self.blob("places"), type=dict[int, tuple[str, int, int]]).items())

    def locate(self, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
        located = []
        for item in diagnostics:
            file, line, column = item.file, item.line, item.column
            if file == NORMALISED:
                nearest = bisect.bisect_right(self._places, line, key=lambda entry: entry[0]) - 1
                file, line, column = self._places[max(nearest, 0)][1]
            if file in ("", SOURCE) or file.startswith("@"):
                file = shown(self.kernel.source)
            elif file == "-":  # a transform script, which the message is about
                file, line, column = shown(self.kernel.source), 0, 0
            located.append(replace(item, file=file, line=line, column=column if line else 0))
        return located


@functools.lru_cache(maxsize=4096)
def _stage_settings(stage: Stage) -> dict[str, Any]:
    scripts = {action.what[0]: digest(action.script.encode()) for action in stage.actions if action.script}
    return {f"={name}": value for name, value in stage.uses.items()} | scripts | {"the steps": key_of(stage.actions)}


class StageNode(Node):
    def __init__(self, parent: "InputNode | StageNode", stage: Stage, plan: TargetPlan) -> None:
        self.root: InputNode = parent.root
        self.parent, self.stage, self.plan = parent, stage, plan
        folder = self.root.folder if stage.shared else f"{self.root.folder}/{plan.target.folder}"
        self.is_last = stage is plan.stages[-1]
        group, name = ("hsaco", folder) if self.is_last else ("stage", f"{folder}/{stage.label}")
        super().__init__(parent.engine, group, name, folder, [parent])
        following = plan.stages[stage.number :]
        self.flags = {
            "split": bool(following) and following[0].starts_with_back_end,
            "last": self.is_last,
            "dump": self.engine.options.dump_passes,
        }
        inherited = parent.binary if isinstance(parent, StageNode) else None
        self.binary: BinaryNode | None = self if isinstance(self, BinaryNode) else inherited

    def settings(self) -> dict[str, Any]:
        budget = {f"=budget.{key}": cap for key, cap in self.plan.budget.items()} if self.is_last else {}
        return _stage_settings(self.stage) | budget | {f"={flag}": True for flag, on in self.flags.items() if on}

    def inputs(self) -> dict[str, Any]:
        facts = self.root.outcome.facts
        kernels = [name for names in facts["modules"].values() for name in names] if self.flags["split"] else []
        return {"its input": [self.parent.outcome.digests["ir"], facts["isolated"], kernels]}

    def recipe(self) -> Any:
        return [_stage_settings(self.stage)["the steps"], self.flags, self.inputs()]

    def job(self, skip: int = 0, **blobs: bytes) -> Job:
        _, isolated, kernels = self.inputs()["its input"]
        params = {"actions": self.stage.actions[skip:], "isolated": isolated, "kernels": kernels, "splice": skip > 0}
        return Job("stage", params | self.flags, blobs | {"ir": self.parent.blob("ir")})

    def compute(self) -> Reply:
        return self.engine.run(self.job())

    def files(self, reply: Reply) -> dict[str, bytes]:
        stem = f"{self.folder}/{self.stage.label}"
        files = {f"{stem}.mlir": reply.blobs["text"]}
        for name, data in reply.blobs.items():
            kind, _, rest = name.partition("/")
            if kind == "after":
                files[f"{stem}.passes/{rest}.mlir"] = data
        # Code objects appear only with the last stage, when every check has passed.
        if self.is_last and self.binary is not None:
            compiled = reply if self.binary is self else self.binary.reply()
            files |= {
                f"{self.folder}/{name[4:]}": data for name, data in compiled.blobs.items() if name.startswith("out/")
            }
        return files

    def targets(self, modules: Sequence[str]) -> list[str]:
        objects = [f"{self.folder}/{module}.hsaco" for module in modules] if self.is_last else []
        return [f"{self.folder}/{self.stage.label}.mlir", *objects]

    def review(self, reply: Reply) -> Iterator[Diagnostic]:
        if self.is_last and self.binary is not None:
            facts = reply.facts if self.binary is self else self.binary.outcome.facts
            for module, built in facts["built"].items():
                findings = check_budget(msgspec.convert(built["kernels"], list[KernelInfo]), self.plan.budget)
                yield from self.binary.by_symbol(module, findings)

    def locate(self, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
        targets = () if self.stage.shared else (self.plan.target.id,)
        return [replace(item, stage=self.stage.label, targets=targets) for item in self.root.locate(diagnostics)]


class BinaryNode(StageNode):
    """Runs the back end on each gpu module by itself, then the rest of the stage on the host module."""

    def settings(self) -> dict[str, Any]:
        return super().settings() | {
            "the target": key_of(self._request(())),
            "linked bitcode": self.root.library_digests,
        }

    def recipe(self) -> Any:
        return [super().recipe(), self._request(()), self.root.library_digests]

    def _request(self, kernels: Sequence[str]) -> Request:
        target, values = self.plan.target, self.plan.values
        abi = int(values["abi"]) if str(values.get("abi")).isdecimal() else 0
        return Request(target.chip.name, target.switches, values["wave-size"], target.chip.lds_bytes, (*kernels,), abi)

    def codegen(self, module: str, listing: str = "") -> Reply:
        """Keyed by the gpu module alone, so that no edit elsewhere in the source reaches it."""
        before = self.parent.outcome
        params = {
            "request": self._request(before.facts["modules"][module]),
            "options": self.stage.actions[0].options,
            "isolated": self.root.outcome.facts["isolated"],
            "listing": listing,
        }

        def compute() -> Reply:
            if listing != "llvm-ir":
                self.engine.codegen_runs.add((self.root.folder, module, self.plan.target.id))
            libraries = {f"link-{number:03}": data for number, data in enumerate(self.root.libraries)}
            return self.engine.run(Job("codegen", params, libraries | {"module": self.parent.blob(f"module/{module}")}))

        recipe = [params | {"isolated": None}, before.digests[f"module/{module}"], self.root.library_digests]
        reply = self.engine.cache.obtain(self.engine.key("codegen", recipe), compute)
        return replace(reply, diagnostics=tuple(self.by_symbol(module, reply.diagnostics)))

    def by_symbol(self, module: str, diagnostics: Iterable[Diagnostic]) -> Iterator[Diagnostic]:
        places = self.parent.outcome.facts["symbols"][module]
        for item in diagnostics:
            file, line, column = places.get(item.file[1:] if item.file.startswith("@") else "", places[""])
            yield replace(item, file=file, line=line, column=column)

    def compute(self) -> Reply:
        compiled = {module: self.codegen(module) for module in self.parent.outcome.facts["modules"]}
        diagnostics = tuple(item for reply in compiled.values() for item in reply.diagnostics)
        if failed := [reply for reply in compiled.values() if reply.failed]:
            return replace(max(failed, key=lambda reply: reply.crashed), diagnostics=diagnostics)
        rest = self.engine.run(
            self.job(1, **{f"binary/{name}": reply.blobs["binary"] for name, reply in compiled.items()})
        )
        blobs, built = dict(rest.blobs), {}
        for module, reply in compiled.items():
            blobs[f"out/{module}.hsaco"] = reply.blobs["object"]
            if "other" in reply.blobs:
                suffix = shipped.mlir_facts()["other-formats"][self.stage.actions[0].options["format"]]
                blobs[f"out/{module}{suffix}"] = reply.blobs["other"]
            built[module] = {"size": len(reply.blobs["object"]), "kernels": reply.facts["kernels"]}
        seconds = sum(reply.seconds for reply in compiled.values())
        facts = rest.facts | {"built": built}
        return Reply(facts, blobs, diagnostics + rest.diagnostics, seconds + rest.seconds, rest.crashed)
