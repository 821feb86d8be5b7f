"""Gets rules' results from the cache, or makes them. It writes nothing to the build folder."""

import collections
import functools
import time
from collections.abc import Iterable
from typing import Any, cast

import msgspec

from rocdl_build.build.outcomes import Outcome, Outcomes
from rocdl_build.build.services import Services
from rocdl_build.digests import Digest
from rocdl_build.errors import BuildError, Diagnostic
from rocdl_build.graph.recipe import R, Recipe
from rocdl_build.graph.rule import AnyRule
from rocdl_build.protocol import AnyResult, Job, JobFailed, Reply, Result


class RuleFailed(BuildError):
    """Its places are those of the source."""

    def __init__(self, diagnostics: Iterable[Diagnostic], crashed_job: Job[Result] | None = None) -> None:
        super().__init__(diagnostics)
        self.crashed_job = crashed_job


class Unrepeatable(BuildError):
    def __init__(self, rule: AnyRule) -> None:
        super().__init__([Diagnostic("error", f"{rule.name} did not give the same result twice; build again")])
        self.rule = rule


class Maker:
    def __init__(self, services: Services, known: Outcomes) -> None:
        self.services, self.known = services, known
        # The rules whose results were made here, not found in a cache.
        self.made: set[str] = set()
        self.back_end_runs: set[tuple[str, str]] = set()
        # By the job's id: the rule that waits for it, and since when.
        self.running: dict[int, tuple[AnyRule, float]] = {}

    def ensure(self, rule: AnyRule) -> None:
        """Makes a rule's outcome known, which can compile. Raises BuildError."""
        if not self.known.has(rule):
            self.known.by_name[rule.name] = self.evaluate(rule)[0]

    def evaluate(self, rule: AnyRule) -> tuple[Outcome, dict[str, bytes]]:
        """The outcome and the content of its files. Raises BuildError."""
        # Under doit these are known already, except in its forks and with --single.
        for parent in rule.parents:
            self.ensure(parent)
        for spawned in rule.spawn(self.known):
            self.ensure(spawned)
        recipe = rule.recipe(self.known)
        fingerprint = recipe.fingerprint()
        key = recipe.key(self.services.identity_key, fingerprint)
        reply = self._obtain(rule, recipe, key)
        findings = (*reply.warnings, *rule.review(self.known))
        if any(item.severity == "error" for item in findings):
            raise RuleFailed(self.locate(rule, findings))
        outcome = Outcome(
            recipe=fingerprint,
            toolchain=self.services.identity_key,
            key=key,
            result=cast(AnyResult, reply.result),
            blobs=tuple(reply.blobs),
            files=rule.files(reply.result, self.known),
            warnings=findings,
            seconds=reply.seconds,
        )
        files = {
            name: reply.blobs[content] if content in reply.blobs else self.read(rule, content)
            for name, content in outcome.files.items()
        }
        return outcome, files

    def locate(self, rule: AnyRule, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
        return rule.locate(diagnostics, self.known, functools.partial(self.read_result, rule))

    def read_result(self, rule: AnyRule, content: Digest) -> bytes:
        """As `read`, with the rule's own result too."""
        if self.known.has(rule) and content in self.known.by_name[rule.name].blobs:
            return self._blob(rule, content)
        return self.read(rule, content)

    def read(self, rule: AnyRule, content: Digest) -> bytes:
        """Finds content among a rule's inputs and its ancestors' results, nearest first."""
        waiting = collections.deque([rule])
        while waiting:
            holder = waiting.popleft()
            if holder is not rule and content in self.known.by_name[holder.name].blobs:
                return self._blob(holder, content)
            for path in holder.inputs:
                if self.known.input_digest(path) == content:
                    return self.known.inputs.read(path)
            waiting += [*filter(self.known.has, holder.spawn(self.known)), *holder.parents]
        raise LookupError(f"{rule.name} asked for content that none of its ancestors has")

    def _blob(self, rule: AnyRule, content: Digest) -> bytes:
        """Comes from the cache, or is made again if the cache has lost it."""
        data = self._obtain(rule, rule.recipe(self.known), self.known.by_name[rule.name].key).blobs.get(content)
        if data is None:
            raise Unrepeatable(rule)
        return data

    def _obtain(self, rule: AnyRule, recipe: Recipe[Result], key: Digest) -> Reply[Result]:
        def make() -> Reply[Any]:
            self.made.add(rule.name)
            if run := rule.back_end_run:
                self.back_end_runs.add(run)
            # Or the result of other content would be stored under this key.
            with self.known.inputs.held_still(rule.outside_inputs):
                return recipe.make(_Tools(self, rule))

        try:
            if recipe.kept == "nowhere":
                return make()
            return self.services.cache.obtain(key, make, share=recipe.kept == "everywhere")
        except JobFailed as error:
            is_about_input = error.failure.cause in ("input", "crash")
            diagnostics = self.locate(rule, error.diagnostics) if is_about_input else error.diagnostics
            raise RuleFailed(diagnostics, error.job) from None


class _Tools(msgspec.Struct, frozen=True):
    maker: Maker
    rule: AnyRule

    @property
    def timeout(self) -> float:
        return self.maker.services.timeout

    def read(self, content: Digest) -> bytes:
        return self.maker.read(self.rule, content)

    def run(self, job: Job[R]) -> Reply[R]:
        self.maker.running[id(job)] = self.rule, time.monotonic()
        try:
            return self.maker.services.run(job)
        finally:
            del self.maker.running[id(job)]
