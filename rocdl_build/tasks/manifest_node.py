"""The last node: the manifest of everything else."""

import os
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from rocdl_build.artifacts import manifest
from rocdl_build.cache.keys import key_of
from rocdl_build.jobs import Reply
from rocdl_build.spec.project import MANIFEST_FILE
from rocdl_build.tasks.engine import Engine
from rocdl_build.tasks.folder import BuildFolder
from rocdl_build.tasks.node import Node, Outcome
from rocdl_build.tasks.release_nodes import binary_of
from rocdl_build.tasks.stage_nodes import InputNode, StageNode


class ManifestNode(Node):
    def __init__(self, engine: Engine, nodes: Sequence[Node]) -> None:
        super().__init__(engine, "manifest", "", "", nodes)
        self.roots = [node for node in nodes if isinstance(node, InputNode)]
        self.ends = [node for node in nodes if isinstance(node, StageNode) and node.is_last]
        pipelines = {root.kernel.pipeline for root in self.roots}
        self._pipeline_digests = {
            pipeline: key_of([text.encode("utf-8", "replace") for text in pipeline.contents]) for pipeline in pipelines
        }

    def _name(self, path: Path) -> str:
        project = self.engine.project
        name = os.path.relpath(path, project.root) if project.owns_directory else path.name
        return name.encode("utf-8", "replace").decode()

    def _kernel(self, root: InputNode) -> manifest.KernelRecord:
        kernel = root.kernel
        return manifest.KernelRecord(
            manifest.Input(self._name(kernel.source), root.source_digest),
            manifest.Input(kernel.pipeline.name, self._pipeline_digests[kernel.pipeline]),
            tuple(map(manifest.Input, map(self._name, kernel.link), root.library_digests)),
            {},
        )

    def settings(self) -> dict[str, Any]:
        plans = dict.fromkeys(last.plan for last in self.ends)
        return {
            "a source or pipeline": key_of([self._kernel(root) for root in self.roots]),
            "an option": key_of([plan.values for plan in plans]),
        }

    def inputs(self) -> dict[str, Any]:
        return {"an output": key_of([node.outcome.files for node in self.parents])}

    def reasons(self, saved: Outcome | None, folder: BuildFolder, with_inputs: bool = True) -> Iterator[str]:
        found = list(super().reasons(saved, folder, with_inputs))
        yield from found or ["other files were written since"] * folder.needs_sweep

    def describe(self, current: Container[Node]) -> manifest.Manifest:
        kernels = {root.folder: self._kernel(root) for root in self.roots}
        for last in (last for last in self.ends if last in current):
            modules = {}
            for module, built in binary_of(last).outcome.facts["built"].items():
                path = f"{last.folder}/{module}.hsaco"
                record = built | {"path": path, "sha256": last.outcome.files[path]}
                modules[module] = msgspec.convert(record, manifest.ModuleRecord)
            options = {name: last.plan.values[name] for name in ("wave-size", *last.root.kernel.pipeline.options)}
            kernels[last.root.folder].targets[last.plan.target.id] = manifest.TargetRecord(options, modules)
        outputs = {
            name: value for node in self.parents if node in current for name, value in node.outcome.files.items()
        }
        complete = all(node in current for node in self.parents)
        return manifest.Manifest(manifest.MANIFEST_VERSION, complete, self.engine.identity, kernels, outputs)

    def reply(self) -> Reply:
        """Not worth caching."""
        return Reply(blobs={MANIFEST_FILE: self.describe(set(self.parents)).encode()})

    def files(self, reply: Reply) -> dict[str, bytes]:
        return reply.blobs

    def targets(self, modules: Sequence[str]) -> list[str]:
        return [MANIFEST_FILE]
