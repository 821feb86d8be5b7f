"""One build of one project. Whatever drives it asks whether a rule is up to date, runs it, and says how that ended."""

import collections
import contextlib
import itertools
import os
import shlex
import time
from collections.abc import Callable, Container, Mapping, Sequence

import msgspec

from rocdl_build.artifacts.layout import DEPFILE_MARK
from rocdl_build.build import housekeeping, packs, unselected
from rocdl_build.build.folder import BuildFolder
from rocdl_build.build.freshness import Freshness, Standing
from rocdl_build.build.inputs import Inputs
from rocdl_build.build.maker import Maker, RuleFailed, Unrepeatable
from rocdl_build.build.outcomes import Outcome, Outcomes
from rocdl_build.build.planning import check_steps, plan_graph
from rocdl_build.build.result import SUCCESSES, BuildResult, Listener, Status
from rocdl_build.build.services import RunOptions, Services
from rocdl_build.build.test_results import LastResults, TestResult, result_of
from rocdl_build.digests import Digest, digest, file_digest, key_of
from rocdl_build.errors import Bug, BuildError, ConfigError, Diagnostic, merge_across_targets
from rocdl_build.files import shown
from rocdl_build.graph.graph import with_ancestors
from rocdl_build.graph.rule import AnyRule
from rocdl_build.graph.source import SourceRule
from rocdl_build.graph.stage import StageRule
from rocdl_build.graph.written_source import WrittenSourceRule
from rocdl_build.protocol import Job, Result
from rocdl_build.reproducer import encode_reproducer
from rocdl_build.spec.project import MANIFEST_FILE, ProjectSpec

# A job that is younger than this may well end before another worker and its linker could start.
_WORKER_START_SECONDS = 0.1


class Misuse(BuildError):
    """A ConfigError that showed only once a task ran, like a remote cache's missing package."""


class Dropped(BaseException):
    """The build was told to stop. It leaves its folder as Ctrl-C would."""


class Build:
    def __init__(
        self,
        project: ProjectSpec,
        options: RunOptions,
        listener: Listener | None = None,
        only: Container[str] | None = None,
    ) -> None:
        """With `only`, the graph has just those kernels, and the manifest cannot be a goal."""
        self._only = only
        self._started, self._id = time.perf_counter(), time.time_ns()
        self.listener = listener or Listener()
        self.services = Services(project, options)
        self.folder = BuildFolder(project.directory, options.memory.digests.of if options.memory else file_digest)
        self.known = Outcomes(Inputs())
        self.maker = Maker(self.services, self.known)
        self._freshness = Freshness(self.folder, self.services.identity_key, "")
        self._statuses: dict[str, Status] = {}
        self._reasons: dict[str, list[str]] = {}
        # Each spawned rule, and the one that spawned it.
        self._spawned: dict[str, tuple[AnyRule, AnyRule]] = {}
        # They need not be in the graph: `--until STEP` makes rules of its own.
        self._goals: dict[str, AnyRule] = {}
        self._errors: list[Diagnostic] = []
        # By the rule that they are counted with.
        self._errors_of: dict[str, list[Diagnostic]] = collections.defaultdict(list)
        # By rule, once the build has finished.
        self.test_results: dict[str, TestResult] = {}
        self._ran_here: set[str] = set()
        self.has_worked = self._has_written = self.is_dropped = False
        try:
            self.plan(project)
        except BaseException:
            self.close()
            raise

    def plan(self, project: ProjectSpec) -> None:
        """Can be called again, with further sources, until the first rule is asked about."""
        self.project = project
        self.graph = plan_graph(project if self._only is None else project.with_only(self._only), self.services)
        check_steps(self.graph, self.services)

    def prepare_for(self, goals: Sequence[AnyRule]) -> None:
        """For a build without a dodo.py. Raises ConfigError."""
        self._goals = {rule.name: rule for rule in goals}
        for rule in with_ancestors(goals):
            rule.check_inputs()

    def lock(self) -> None:
        """Raises ConfigError if the folder cannot be built into."""
        housekeeping.refuse_foreign_manifest(self.folder)
        self.folder.acquire(lambda: self.listener.waiting(shown(self.folder.path)))
        self.folder.reload()
        remote = self.services.cache.remote
        if remote and not remote.read_only:
            upload_to = key_of([str(remote.url), self.folder.upload_round()])
            self._freshness = Freshness(self.folder, self.services.identity_key, upload_to)

    @property
    def setting(self) -> object:
        """All that decides whether rules are up to date, and is not a kernel's own."""
        return self._freshness.toolchain, self._freshness.upload_to, self.folder.path, self.services.options.dump_passes

    def drop(self, is_useless: Callable[[AnyRule], bool]) -> None:
        """Starts no further task, and stops the jobs of useless rules. Any thread may call it, and more than once."""
        self.is_dropped = True

        def is_worth_stopping(job: Job[Result]) -> bool:
            rule, since = self.maker.running[id(job)]
            return time.monotonic() - since > _WORKER_START_SECONDS and is_useless(rule)

        self.services.executor().drop(is_worth_stopping)

    def adopt(self, rule: AnyRule, outcomes: Mapping[str, Outcome]) -> None:
        """Takes a rule, and those that it spawns, as up to date. It then needs no task."""
        for each in (*self.spawn(rule), rule):
            self.known.by_name[each.name] = outcomes[each.name]
        self.settle(rule, "up-to-date")

    def adopt_if_up_to_date(self, rule: AnyRule, saved: Mapping[str, Outcome]) -> bool:
        """Call it for parents first. A rule whose parent has to run cannot be judged yet, and gives False."""
        if not all(map(self.known.has, rule.parents)):
            return False
        if not all(self.is_up_to_date(each, saved.get(each.name)) for each in (*self.spawn(rule), rule)):
            return False
        self.settle(rule, "up-to-date")
        return True

    def prepare_manifest(self) -> None:
        """Does now, while the workers load, what would otherwise be left for when they are idle."""
        manifest, records = self.graph.manifest, self.known.records
        self.folder.load()
        for name, rules in self.graph.by_kernel.items():
            if name not in records and all(map(self.known.has, rules)):
                records[name] = manifest.record(self.graph.kernels[name], self.known)

    def standing(self, saved: Mapping[str, Outcome]) -> Standing:
        return self._freshness.standing(self.graph, saved, Inputs())

    def spawn(self, rule: AnyRule) -> Sequence[AnyRule]:
        """Call once the rule's parents have had their turn."""
        if not all(map(self.known.has, rule.parents)):
            return ()
        spawned = rule.spawn(self.known)
        self._spawned |= {child.name: (child, rule) for child in spawned}
        return spawned

    def spawn_again(self, owner: str, name: str) -> AnyRule:
        """For a process that was forked before the rule was spawned. Raises BuildError."""
        for parent in self.graph.rules[owner].parents:
            self.maker.ensure(parent)
        self.spawn(self.graph.rules[owner])
        return self._spawned[name][0]

    def rule_named(self, name: str) -> AnyRule | None:
        if name in self._spawned:
            return self._spawned[name][0]
        return self.graph.rules.get(name) or self.graph.tests.get(name) or self._goals.get(name)

    def is_up_to_date(self, rule: AnyRule, saved: Outcome | None) -> bool:
        """`known` must be ready for the rule."""
        if not self.services.options.use_cache:
            self._reasons[rule.name] = ["--no-cache"]
            return False
        try:
            _check_outside_inputs(rule)
            self._reasons[rule.name] = self._freshness.reasons(rule, saved, self.known)
        except Exception:
            return False  # running it meets the same error, and reports it
        if saved is None or self._reasons[rule.name]:
            return False
        self.known.by_name[rule.name] = saved
        return True

    def run(self, rule: AnyRule) -> Outcome:
        """Raises BuildError, and then nothing is left of the rule, nor of those that depend on it."""
        self._ran_here.add(rule.name)
        self._note_work(rule)
        try:
            outcome = self._make_and_write(rule)
        except ConfigError as error:
            raise Misuse([error.diagnostic]) from None
        except RuleFailed as error:
            if self.is_dropped:
                raise BuildError([]) from None
            self._retract(rule)
            raise BuildError(self._with_reproducer(rule, error.diagnostics, error.crashed_job)) from None
        except BuildError as error:
            self._retract(error.rule if isinstance(error, Unrepeatable) else rule)
            raise
        except Exception as error:
            self._retract(rule)
            problem = self._write_error(error) if isinstance(error, OSError) else Bug.of(error).diagnostic()
            raise BuildError([problem]) from None
        reasons = tuple(self._reasons.get(rule.name) or ["doit asked for it"])
        return msgspec.structs.replace(outcome, uploaded_to=self._freshness.upload_to, reasons=reasons, build=self._id)

    def _make_and_write(self, rule: AnyRule) -> Outcome:
        _check_outside_inputs(rule)
        if rule is not self.graph.manifest:
            # The ledger may give this rule a file that is now an up-to-date ancestor's, and it would be removed.
            for ancestor in filter(self.known.has, with_ancestors(rule.parents)):
                self.folder.claim(ancestor.name, self.known.files(ancestor))
        outcome, files = self.maker.evaluate(rule)
        if isinstance(rule, SourceRule) and not self.project.owns_directory:
            housekeeping.drop_other_targets(self.folder, self.graph.kernels[rule.kernel.name], outcome.files)
        if rule.writes_files:
            self.folder.publish(rule.name, files, outcome.files)
        self.known.by_name[rule.name] = outcome
        if rule is self.graph.manifest:
            housekeeping.sweep(self.folder, self.graph, self.known, self._spawned)
        elif isinstance(rule, SourceRule):
            packs.fetch_pack(self.graph.kernels[rule.kernel.name], rule, self.known, self.services)
        return outcome

    def _retract(self, rule: AnyRule) -> None:
        self.known.by_name.pop(rule.name, None)
        if not rule.writes_files:
            return
        owner = self._spawned[rule.name][1] if rule.name in self._spawned else rule
        with contextlib.suppress(OSError):  # the error that led here is the one to report
            for stale in self.graph.with_descendants(owner):
                if stale is not self.graph.manifest:
                    self.folder.retract(stale.name, stale.folder)
            if isinstance(rule, SourceRule) and not self.project.owns_directory:
                housekeeping.drop_other_targets(self.folder, self.graph.kernels[rule.kernel.name], None)

    def _with_reproducer(
        self, rule: AnyRule, diagnostics: Sequence[Diagnostic], job: Job[Result] | None
    ) -> Sequence[Diagnostic]:
        if job is None:
            return diagnostics
        name = f"{rule.folder}/reproducer.json"
        data = encode_reproducer(job, self.project.toolchain.chosen, self.project.timeout)
        try:
            self.folder.publish(rule.name, {name: data}, {name: digest(data)})
        except OSError:
            return diagnostics
        note = f"replay it with: rocdl-build replay {shlex.quote(shown(self.folder.path / name))}"
        return [
            msgspec.structs.replace(item, notes=(*item.notes, note)) if item.severity == "error" else item
            for item in diagnostics
        ]

    def learn(self, rule: AnyRule, outcome: Outcome) -> None:
        """Takes in what `run` gave, which may have been in a forked process."""
        self._note_work(rule)
        self.known.by_name[rule.name] = outcome

    def _note_work(self, rule: AnyRule) -> None:
        self.has_worked = True
        if rule.writes_files and not self._has_written:
            self._has_written = True
            # Ninja goes by its own log of the outputs' times, so only a new input tells it that they changed.
            with contextlib.suppress(OSError):
                os.utime(self.folder.path / DEPFILE_MARK)
        if rule.name not in self._ran_here:
            self.folder.reload()

    def settle(self, rule: AnyRule, status: Status, errors: Sequence[Diagnostic] = ()) -> None:
        owner = self._spawned[rule.name][1] if rule.name in self._spawned else rule
        if self.is_dropped and status not in SUCCESSES:
            self.known.by_name.pop(rule.name, None)
            return
        if errors:
            self.listener.failed(errors)
        self._errors += errors
        self._errors_of[owner.name] += errors
        if status not in SUCCESSES:
            self._note_work(rule)
            self.known.by_name.pop(rule.name, None)
        if status == "blocked" and isinstance(rule, SourceRule | WrittenSourceRule):
            self._retract(rule)  # the task that writes the source has failed
        if rule.name in self._spawned:
            # Spawned rules are counted with the one that spawned them.
            if status == "failed":
                self._statuses[owner.name] = status
            return
        self.listener.finished(rule.name, self._statuses.setdefault(rule.name, status))

    def clean(self, name: str) -> list[str]:
        """Removes a rule's files, and returns those that it kept because they were edited."""
        if name in self.graph.tests:
            return []
        rule = self.graph.rules[name]
        if rule is self.graph.manifest:
            self.folder.sweep(self.graph.rules, lambda file: True)
        return self.folder.clean(name, rule.folder)

    def report(self, error: OSError) -> None:
        self._errors.append(self._write_error(error))

    def _write_error(self, error: OSError) -> Diagnostic:
        return Diagnostic("error", f"cannot write: {error.strerror}", shown(error.filename or self.folder.path))

    def finish(self, read_saved: Callable[[], Mapping[str, Outcome]]) -> BuildResult:
        """Call once doit has saved its state."""
        warnings: dict[str, list[Diagnostic]] = {}
        for name, outcome in self.known.by_name.items():
            if outcome.warnings and (rule := self.rule_named(name)):
                with contextlib.suppress(BuildError, ConfigError):
                    warnings[name] = self.maker.locate(rule, outcome.warnings)
        self.services.release_workers()
        try:
            if self._has_written:
                self._leave_folder_true(read_saved)
            if self.has_worked:
                self._finish_uploads()
            self._record_tests(warnings)
        except OSError as error:
            self.report(error)
        self._warn_of_partial_bundles()
        diagnostics = [*self._errors, *itertools.chain(*warnings.values()), *self.services.warnings()]
        diagnostics += self.project.warnings
        result = self._result(merge_across_targets(diagnostics))
        if depfile := self.services.options.depfile:
            depfile.write(self.project, self.graph, with_ancestors(self._goals.values()), result.ok)
        return result

    def _record_tests(self, warnings: Mapping[str, Sequence[Diagnostic]]) -> None:
        for name, rule in self.graph.tests.items():
            if status := self._statuses.get(name):
                self.test_results[name] = result_of(rule, status, self.known, self._errors_of, warnings.get(name, ()))
        if self.test_results:
            LastResults(self.folder, self.services.identity_key).update(self.graph.tests, self.test_results, self.known)

    def _leave_folder_true(self, read_saved: Callable[[], Mapping[str, Outcome]]) -> None:
        """After a failed or partial build the old manifest would be false, so it lists what is current."""
        manifest = self.graph.manifest
        is_whole = manifest.name in self._statuses or self.known.has(manifest)
        settings = key_of([self.project.settings, self.services.identity_key, self.services.options.dump_passes])
        if self.known.has(manifest):
            basis = unselected.Basis(settings, self.known.files(manifest)[MANIFEST_FILE], frozenset())
        else:
            basis = self._list_what_is_current(read_saved(), settings, is_whole)
        basis.write(self.folder)
        self.folder.compact(was_swept=is_whole)
        if (self.folder.path / DEPFILE_MARK).exists():
            from rocdl_build.build.depfile import backdate

            backdate(self.folder.path / MANIFEST_FILE, self.project)  # this build need not be the one that Make runs

    def _list_what_is_current(self, saved: Mapping[str, Outcome], settings: Digest, is_whole: bool) -> unselected.Basis:
        graph, others = self.graph, [each for each in self.project.kernels if each.name not in self.graph.kernels]
        entries = unselected.entries_of(others, self.project, self.folder, settings, saved) if others else {}
        if len(entries) < len(others):
            names = {each.name for each in self.project.kernels} - entries.keys()
            graph = plan_graph(self.project.with_only(names), self.services)
        current = self._freshness.standing(graph, saved, Inputs()).current
        current.by_name.pop(graph.manifest.name, None)
        for name, outcome in current.by_name.items():
            self.folder.claim(name, outcome.files)
        if is_whole:
            housekeeping.sweep(self.folder, graph, current, self._spawned)
        (self.folder.path / MANIFEST_FILE).unlink(missing_ok=True)  # so that a full disk leaves no false one
        data = unselected.merged(graph.manifest.recipe(current), entries, self.project).encode()
        content = digest(data)
        self.folder.publish(graph.manifest.name, {MANIFEST_FILE: data}, {MANIFEST_FILE: content})
        incomplete = {name for name, rules in graph.by_kernel.items() if not all(map(current.has, rules))}
        incomplete |= {name for name, entry in entries.items() if not entry.is_complete}
        return unselected.Basis(settings, content, frozenset(incomplete))

    def _finish_uploads(self) -> None:
        if (remote := self.services.cache.remote) is None:
            return
        for kernel, rules in self.graph.by_kernel.items():
            has_changed = any(self._statuses.get(rule.name) != "up-to-date" for rule in rules)
            if has_changed and all(map(self.known.has, rules)):
                packs.share_pack(self.graph, kernel, self.known, self.services)
        remote.finish()
        if remote.is_down and not remote.read_only:
            # The next build then goes through the cache again, and makes up the uploads.
            self.folder.start_upload_round()

    def _warn_of_partial_bundles(self) -> None:
        has_bundles = any("bundle" in kernel.outputs for kernel in self.project.kernels)
        if self.project.owns_directory or not has_bundles:
            return
        if others := housekeeping.other_targets(self.folder, self.graph):
            self.services.warn(
                f"kept {', '.join(others)} from an earlier run; "
                "the bundle and the manifest have only this run's chips, so name all in one run to bundle them"
            )

    def _result(self, diagnostics: Sequence[Diagnostic]) -> BuildResult:
        counts = collections.Counter(self._statuses.values())
        code_objects = {
            (target.kernel.name, target.id, module): self.folder.path / target.last.code_object_file(module)
            for target in self.graph.targets
            if self.known.has(target.last)
            for module in target.back_end.compiled(self.known)
        }
        cut_short = [rule for rule in self._goals.values() if isinstance(rule, StageRule) and rule.stage.stops_after]
        remote = self.services.cache.remote
        return BuildResult(
            ok=not counts["failed"] and not any(item.severity == "error" for item in diagnostics),
            codegen_runs=len(self.maker.back_end_runs),
            code_objects=code_objects,
            diagnostics=tuple(diagnostics),
            tasks={status: counts[status] for status in (*SUCCESSES, "failed", "blocked")},
            remote_hits=remote.hits if remote else 0,
            remote_uploads=remote.uploads if remote else 0,
            seconds=time.perf_counter() - self._started,
            stopped_at=tuple(self.folder.path / rule.stage_file for rule in cut_short if self.known.has(rule)),
        )

    def close(self) -> None:
        self.services.close()
        self.folder.release()


def _check_outside_inputs(rule: AnyRule) -> None:
    """Beside a dodo.py they cannot be checked beforehand, since one of its tasks may write them."""
    if rule.outside_inputs:
        rule.check_inputs()
