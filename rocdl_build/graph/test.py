"""The rule that runs one test on one variant and target. It writes no file."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

import msgspec

from rocdl_build.artifacts.manifest import TargetRecord
from rocdl_build.digests import Digest
from rocdl_build.errors import Diagnostic
from rocdl_build.files import decode_text, shown
from rocdl_build.graph.check_lines import check_lines_in
from rocdl_build.graph.kernel import KernelRules, TargetRules
from rocdl_build.graph.manifest import target_record
from rocdl_build.graph.recipe import Kept, Part, Recipe, Tools
from rocdl_build.graph.rule import Known, Read, Rule, task_name
from rocdl_build.protocol import STEP_LIMIT, CheckFunction, JobFailed, Reply, Runnable, RunSettings, Tested, TestJob
from rocdl_build.spec.parts import only_part
from rocdl_build.spec.project import ProjectSpec
from rocdl_build.spec.tests import TestSpec

# By device.
TEST_GROUPS = {"sim": "test", "gpu": "test-gpu"}


class TestRecipe(Recipe[Tested], frozen=True):
    code_objects: Annotated[dict[str, Digest], Part("a code object")]
    device_ir: Annotated[Digest, Part("the device code", only_alone=True)]
    host_ir: Annotated[Digest, Part("the host code", only_alone=True)]
    record: Annotated[TargetRecord, Part("an option or a signature", only_alone=True)]
    target: Annotated[str, Part("target", "value")]
    source: Annotated[str, Part("the source's name")]
    libraries: Annotated[tuple[str, ...], Part("a library's name")]
    # Only failures and warnings have places. A failure is not kept, and a warning is placed anew each time.
    places: Annotated[Digest, Part("the source's layout", in_key=False, only_alone=True)]
    check: Annotated[CheckFunction | None, Part("check")]
    check_lines: Annotated[tuple[tuple[int, str], ...], Part("a CHECK line")]
    files: Annotated[dict[str, Digest], Part("{}", "changes")]
    settings: Annotated[RunSettings, Part("the device or its settings")]
    timeout: Annotated[float, Part("timeout", "value")]

    @property
    def kept(self) -> Kept:
        # What one machine's GPU and driver did says nothing of another's.
        return "locally" if self.settings.on == "gpu" else "everywhere"

    def make(self, tools: Tools) -> Reply[Tested]:
        runnable = Runnable(
            source=self.source,
            target=self.target,
            record=self.record,
            code_objects={module: tools.read(content) for module, content in self.code_objects.items()},
            device_ir=tools.read(self.device_ir),
            host_ir=tools.read(self.host_ir),
            places=tools.read(self.places),
            libraries=self.libraries,
        )
        files = {name: tools.read(content) for name, content in self.files.items()}
        try:
            return tools.run(TestJob(runnable, self.settings, self.check, self.check_lines, files, self.timeout))
        except JobFailed as error:
            # Without its job, so that no reproducer is written among the outputs.
            raise JobFailed(error.failure) from None


class TestRule(Rule[Tested], frozen=True, eq=False, kw_only=True):
    summary = "Tests, by name, kernel and target"
    writes_files = False

    test: TestSpec
    target: TargetRules
    settings: RunSettings
    # A job knows files by their paths from here.
    root: Path

    def recipe(self, known: Known) -> TestRecipe:
        test, target = self.test, self.target
        for path, error in test.missing.items():
            if not known.can_read(path):
                raise error
        return TestRecipe(
            code_objects={module: built.code_object for module, built in target.back_end.compiled(known).items()},
            device_ir=known.result(target.back_end.before).ir,
            host_ir=known.result(target.last).text,
            record=target_record(target, known),
            target=target.id,
            source=self._name_of(target.kernel.source),
            libraries=tuple(map(self._name_of, target.source.libraries)),
            places=known.result(target.source).places,
            check=CheckFunction(self._name_of(test.check.file), test.check.function) if test.check else None,
            check_lines=() if test.check else _check_lines(target, known),
            files={self._name_of(path): known.input_digest(path) for path in test.files},
            settings=self.settings,
            timeout=test.timeout,
        )

    def _name_of(self, path: Path) -> str:
        return _as_utf8(os.path.relpath(path, self.root))

    def depends_on(self, file: str) -> bool:
        return False  # it reads results, and no output

    def locate(self, diagnostics: Iterable[Diagnostic], known: Known, read: Read) -> list[Diagnostic]:
        kernel = self.target.kernel
        paths = {self._name_of(path): path for path in (kernel.source, *self.target.source.libraries, *self.inputs)}
        title = f"test {self.test.name}" + ("" if kernel.name == self.test.name else f" of {kernel.name}")
        in_our_files = (
            msgspec.structs.replace(item, file=shown(paths[item.file])) if item.file in paths else item
            for item in diagnostics
        )
        return [
            msgspec.structs.replace(item, message=f"{title}: {item.message}", targets=(self.target_id,))
            for item in self.target.source.locate(in_our_files, known, read)
        ]


def _as_utf8(text: str) -> str:
    return text.encode("utf-8", "replace").decode()


def _check_lines(target: TargetRules, known: Known) -> tuple[tuple[int, str], ...]:
    if target.source.writer is not None:
        return known.result(target.source.writer).check_lines
    kernel = target.kernel
    text = decode_text(known.read_input(kernel.source), shown(kernel.source))
    return tuple(check_lines_in(only_part(text, kernel.part.number) if kernel.part else text))


def test_rules(project: ProjectSpec, kernels: Sequence[KernelRules], on_gpu: RunSettings) -> Iterator[TestRule]:
    """For both devices."""
    by_name = {each.kernel.name: each for each in kernels}
    for test in project.tests:
        on_simulator = RunSettings("sim", test.checks, test.step_limit or STEP_LIMIT)
        for target in (target for name in test.kernels for target in by_name[name].targets):
            for settings in (on_simulator, on_gpu):
                yield TestRule(
                    name=task_name(TEST_GROUPS[settings.on], f"{test.name}/{target.last.folder}"),
                    folder=target.last.folder,
                    parents=(target.last,),
                    inputs=test.files,
                    target_id=target.id,
                    test=test,
                    target=target,
                    settings=settings,
                    root=project.root,
                )
