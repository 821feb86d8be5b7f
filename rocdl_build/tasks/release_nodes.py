"""The nodes that make what an application loads out of a kernel's finished targets."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from rocdl_build.artifacts.bundle import write_bundle
from rocdl_build.artifacts.code_object import KernelInfo
from rocdl_build.artifacts.header import write_header
from rocdl_build.errors import Diagnostic
from rocdl_build.jobs import Job, Reply
from rocdl_build.tasks.node import Node
from rocdl_build.tasks.stage_nodes import BinaryNode, InputNode, StageNode


def binary_of(last: StageNode) -> BinaryNode:
    assert last.binary is not None
    return last.binary


class ReleaseNode(Node):
    """Its blobs are its files, in its folder."""

    suffixes: Sequence[str] = ()

    def __init__(self, group: str, folder: str, ends: Sequence[StageNode], *others: Node) -> None:
        super().__init__(ends[0].engine, group, folder, folder, [*ends, *others])
        self.ends, self.root = ends, ends[0].root

    def files(self, reply: Reply) -> dict[str, bytes]:
        return {f"{self.folder}/{name}": data for name, data in reply.blobs.items()}

    def targets(self, modules: Sequence[str]) -> list[str]:
        return [f"{self.folder}/{module}{suffix}" for module in modules for suffix in self.suffixes]

    def locate(self, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
        return self.root.locate(diagnostics)


class ListingNode(ReleaseNode):
    def __init__(self, last: StageNode, kinds: Sequence[str]) -> None:
        super().__init__("listing", last.folder, [last])
        self.binary, self.kinds = binary_of(last), list(kinds)
        self.suffixes = [".s" if kind == "assembly" else ".ll" for kind in kinds]

    def settings(self) -> dict[str, Any]:
        return {"=listings": self.kinds, "the back end's settings": self.binary.settings()}

    def inputs(self) -> dict[str, Any]:
        return self.binary.inputs()

    def compute(self) -> Reply:
        blobs = {}
        for module in self.binary.outcome.facts["built"]:
            for kind, suffix in zip(self.kinds, self.suffixes, strict=True):
                if (reply := self.binary.codegen(module, kind)).failed:
                    return reply
                blobs[module + suffix] = reply.blobs["object"]
        return Reply(blobs=blobs)


class BundleNode(ReleaseNode):
    suffixes = (".hipfb",)

    def __init__(self, ends: Sequence[StageNode]) -> None:
        super().__init__("bundle", ends[0].root.folder, ends)
        self.compress = "compress" in self.root.kernel.outputs
        self.is_written = "bundle" in self.root.kernel.outputs
        # Joining code objects is quicker than fetching the result. Compressing is shared, so that all agree.
        self.is_shared = self.compress

    def settings(self) -> dict[str, Any]:
        return {"=compress": self.compress, "=bundle": self.is_written}

    def inputs(self) -> dict[str, Any]:
        return {
            f"the code for {last.plan.target.id}": {
                name: value for name, value in binary_of(last).outcome.digests.items() if name.endswith(".hsaco")
            }
            for last in self.ends
        }

    def compute(self) -> Reply:
        objects: dict[str, dict[str, bytes]] = {}
        for last in self.ends:
            for module in binary_of(last).outcome.facts["built"]:
                objects.setdefault(module, {})[last.plan.target.id] = binary_of(last).blob(f"out/{module}.hsaco")
        return Reply(blobs={f"{module}.hipfb": write_bundle(built, self.compress) for module, built in objects.items()})

    def files(self, reply: Reply) -> dict[str, bytes]:
        return super().files(reply) if self.is_written else {}

    def targets(self, modules: Sequence[str]) -> list[str]:
        return super().targets(modules) if self.is_written else []


class HeaderNode(ReleaseNode):
    suffixes = (".h",)
    is_shared = False

    def __init__(self, bundle: BundleNode) -> None:
        super().__init__("header", bundle.folder, bundle.ends, bundle)
        self.bundle = bundle

    def settings(self) -> dict[str, Any]:
        return {"=name": self.folder}

    def inputs(self) -> dict[str, Any]:
        # Stage by stage, so the first signature of a kernel is the source's and the last is the lowered one.
        signatures: list[Any] = []
        node: StageNode | InputNode = binary_of(self.ends[0])
        while isinstance(node, StageNode):
            node = node.parent
            signatures.insert(0, node.outcome.facts["signatures"])
        return {"the bundle": self.bundle.outcome.digests, "a signature": signatures}

    def compute(self) -> Reply:
        blobs, signatures = {}, self.inputs()["a signature"]
        for module in binary_of(self.ends[0]).outcome.facts["built"]:
            builds = [binary_of(last).outcome.facts["built"].get(module) for last in self.ends]
            kernels = [msgspec.convert(built["kernels"], list[KernelInfo]) for built in builds if built]
            if len({tuple((kernel.name, kernel.arguments) for kernel in each) for each in kernels}) > 1:
                message = f"the kernel arguments of '{module}' differ between targets, so no one header fits them"
                return Reply(diagnostics=(Diagnostic("error", message),))
            source, *_, lowered = [stage[module] for stage in signatures if module in stage] * 2
            bundle = self.bundle.blob(f"{module}.hipfb")
            blobs[f"{module}.h"] = write_header(f"{self.folder}_{module}", bundle, kernels[0], lowered, source)
        return Reply(blobs=blobs)


class HostNode(ReleaseNode):
    def __init__(self, bundle: BundleNode) -> None:
        super().__init__("host", bundle.folder, bundle.ends, bundle)
        self.bundle = bundle

    def inputs(self) -> dict[str, Any]:
        return {
            "the bundle": self.bundle.outcome.digests,
            "the host code": [end.outcome.digests["ir"] for end in self.ends],
        }

    def compute(self) -> Reply:
        blobs = {f"ir/{number}": last.blob("ir") for number, last in enumerate(self.ends)}
        blobs |= {
            f"bundle/{name.removesuffix('.hipfb')}": self.bundle.blob(name) for name in self.bundle.outcome.digests
        }
        return self.engine.run(Job("host", {"isolated": self.root.outcome.facts["isolated"]}, blobs))

    def targets(self, modules: Sequence[str]) -> list[str]:
        return [f"{self.folder}/host.mlir", f"{self.folder}/host.o"]
