"""How each test ended. The last results stay in the build folder for the report, and never spare a test its run."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import msgspec

from rocdl_build.build.folder import BuildFolder
from rocdl_build.build.outcomes import Outcomes
from rocdl_build.build.result import SUCCESSES, Status
from rocdl_build.digests import Digest, key_of
from rocdl_build.errors import BuildError, ConfigError, Diagnostic
from rocdl_build.files import write_atomically
from rocdl_build.graph.graph import with_ancestors
from rocdl_build.graph.test import TestRule

TestStatus = Literal["passed", "failed", "not-built", "skipped"]
_FILE = "tests.json"


class TestResult(msgspec.Struct, frozen=True):
    test: str
    kernel: str
    target: str
    on: str
    status: TestStatus
    # It had passed before, and did not run again.
    cached: bool = False
    # Of the run that passed, whenever that was.
    seconds: float = 0.0
    diagnostics: tuple[Diagnostic, ...] = ()

    @classmethod
    def of(
        cls,
        rule: TestRule,
        status: TestStatus,
        diagnostics: Iterable[Diagnostic] = (),
        cached: bool = False,
        seconds: float = 0.0,
    ) -> "TestResult":
        kernel, on = rule.target.kernel.name, rule.settings.on
        return cls(rule.test.name, kernel, rule.target_id, on, status, cached, seconds, tuple(diagnostics))


def result_of(
    rule: TestRule,
    status: Status,
    known: Outcomes,
    errors_of: Mapping[str, Sequence[Diagnostic]],
    warnings: Sequence[Diagnostic],
) -> TestResult:
    if status in SUCCESSES:
        return TestResult.of(rule, "passed", warnings, status != "built", known.by_name[rule.name].seconds)
    errors = [error for other in with_ancestors([rule]) for error in errors_of.get(other.name, ())]
    return TestResult.of(rule, "failed" if status == "failed" else "not-built", errors)


class _Stamped(msgspec.Struct, frozen=True):
    stamp: Digest
    result: TestResult


class LastResults:
    def __init__(self, folder: BuildFolder, toolchain: Digest) -> None:
        self._folder, self._toolchain = folder, toolchain
        try:
            self._stored = msgspec.json.decode((folder.state / _FILE).read_bytes(), type=dict[str, _Stamped])
        except (OSError, UnicodeDecodeError, msgspec.DecodeError):
            self._stored = {}

    def current(self, rule: TestRule, known: Outcomes) -> TestResult | None:
        """None unless it has run on what is there now."""
        stored = self._stored.get(rule.name)
        return stored.result if stored and stored.stamp == self._stamp(rule, stored.result, known) else None

    def update(self, rules: Mapping[str, TestRule], results: Mapping[str, TestResult], known: Outcomes) -> None:
        """`rules` has all of the project's tests. Raises OSError."""
        for name, result in results.items():
            if stamp := self._stamp(rules[name], result, known):
                self._stored[name] = _Stamped(stamp, result)
        data = msgspec.json.encode({name: stored for name, stored in self._stored.items() if name in rules})
        write_atomically(self._folder.state / _FILE, data, self._folder.state / "partial" / _FILE)

    def _stamp(self, rule: TestRule, result: TestResult, known: Outcomes) -> Digest | None:
        if result.status == "not-built" or not known.is_ready_for(rule):
            return None
        try:
            recipe = rule.recipe(known)
        except (BuildError, ConfigError):
            return None  # one of its files has gone
        return key_of([recipe.key(self._toolchain), recipe.places if result.diagnostics else None])
