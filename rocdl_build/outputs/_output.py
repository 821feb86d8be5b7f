"""What every output's rule is."""

from collections.abc import Iterable, Mapping

from rocdl_build.digests import Blobs, Digest
from rocdl_build.errors import Diagnostic
from rocdl_build.graph.kernel import KernelRules
from rocdl_build.graph.rule import Known, Read, Rule
from rocdl_build.protocol import Files, Reply


class OutputRule(Rule[Files], frozen=True, eq=False, kw_only=True):
    """Its result is its files, in its folder."""

    kernel: KernelRules

    def files(self, result: Files, known: Known) -> dict[str, Digest]:
        return {f"{self.folder}/{name}": content for name, content in result.files.items()}

    def locate(self, diagnostics: Iterable[Diagnostic], known: Known, read: Read) -> list[Diagnostic]:
        return self.kernel.sources[0].locate(diagnostics, known, read)


def reply_of(files: Mapping[str, bytes]) -> Reply[Files]:
    blobs = Blobs()
    return Reply(Files({name: blobs.add(data) for name, data in files.items()}), blobs)
