"""One build of one project: runs its nodes, keeps the build folder true, and gathers the result."""

import contextlib
import time
from collections.abc import Iterable
from typing import Any

import msgspec

from rocdl_build.cache.keys import digest
from rocdl_build.errors import BuildError, ConfigError, Diagnostic, merge_across_targets
from rocdl_build.files import shown
from rocdl_build.spec.project import MANIFEST_FILE, ProjectSpec
from rocdl_build.tasks import packs, state
from rocdl_build.tasks.engine import Engine, RunOptions
from rocdl_build.tasks.folder import BuildFolder
from rocdl_build.tasks.graph import Graph
from rocdl_build.tasks.node import Node, NodeFailure, Outcome, Unrepeatable
from rocdl_build.tasks.planning import checked_matrix

SUCCESSES = ("built", "cached", "up-to-date")


class Listener:
    """Hears of a build's progress. The default is silence."""

    def waiting(self, folder: str) -> None: ...
    def started(self, total: int) -> None: ...
    def finished(self, name: str, status: str) -> None: ...


class Session:
    def __init__(self, project: ProjectSpec, options: RunOptions, listener: Listener | None = None) -> None:
        self.project, self.listener = project, listener or Listener()
        self.engine = Engine(project, options)
        self.folder = BuildFolder(project.directory)
        self.state_file = self.folder.state / state.STATE_FILE
        self.build_id = time.time_ns()
        # Each settled task's status: built, cached, up-to-date, failed or blocked.
        self.statuses: dict[Node, str] = {}
        self.misuse: ConfigError | None = None
        self._diagnostics: list[Diagnostic] = []
        self._reasons: dict[Node, tuple[str, ...]] = {}
        try:
            self.graph = Graph(self.engine, checked_matrix(self.engine))
        except BaseException:
            self.engine.close()
            raise

    def lock(self) -> None:
        self.folder.acquire(lambda: self.listener.waiting(shown(self.folder.path)))
        state.discard_if_unreadable(self.state_file)

    def is_up_to_date(self, node: Node, values: dict[str, Any]) -> bool:
        saved = state.saved_outcome(values)
        try:
            self._reasons[node] = tuple(node.reasons(saved, self.folder))
        except BuildError:
            return False  # asked out of order, as by `doit info`, about a node whose parent fails
        if not self._reasons[node]:
            node.known = saved
        return not self._reasons[node]

    def run(self, node: Node) -> dict[str, Any]:
        """Returns the values for doit to keep. Raises BuildError, and then nothing of the node is left."""
        try:
            outcome, files = node.evaluate()
            self.folder.publish(node.name, files, outcome.files)
            if node is self.graph.manifest:
                self._sweep()
            elif not node.parents:
                packs.fetch_pack(self.graph.by_kernel[node.folder])
        except ConfigError as error:
            # Found late, like a remote cache's missing package. doit would garble it on its way out of the thread.
            self.misuse = error
            raise BuildError([error.diagnostic]) from None
        except (BuildError, OSError) as error:
            raise BuildError(self._clean_up_after(node, error)) from None
        reasons = self._reasons.get(node) or ("it was asked for",)
        values: dict[str, Any] = msgspec.to_builtins(
            msgspec.structs.replace(outcome, reasons=reasons, build=self.build_id)
        )
        return values

    def _clean_up_after(self, node: Node, error: Exception) -> Iterable[Diagnostic]:
        node.known = None
        culprit = error.node if isinstance(error, Unrepeatable) else node
        for stale in (culprit, *culprit.descendants()):
            if stale is not self.graph.manifest:
                self.folder.retract(stale.name, stale.folder)
        if isinstance(error, NodeFailure) and error.reproducer:
            name = f"{node.folder}/reproducer.json"
            with contextlib.suppress(OSError):
                self.folder.publish(node.name, {name: error.reproducer}, {name: digest(error.reproducer)})
                return error.with_replay(f"{self.folder.path}/{name}")
        if isinstance(error, OSError):
            return [self._write_error(error)]
        assert isinstance(error, BuildError)
        return error.diagnostics

    def settle(
        self, node: Node, status: str, values: dict[str, Any] | None = None, errors: Iterable[Diagnostic] = ()
    ) -> None:
        """Called in doit's own process, even if the task ran in a forked one."""
        if values and node.known is None:
            node.known = state.saved_outcome(values)
            self.folder.reload()
        self.statuses[node] = status
        self._diagnostics += errors
        self.listener.finished(node.name, status)

    def _sweep(self) -> None:
        for node in self.graph.nodes.values():
            if self.statuses.get(node) == "up-to-date":
                self.folder.claim(node.name, node.outcome.files)
        own = ("",) if self.project.owns_directory else tuple(f"{name}/" for name in self.graph.by_kernel)
        self.folder.sweep(self.graph.nodes, own)

    def explain(self, saved: dict[str, Outcome]) -> dict[Node, list[str]]:
        """Why each task would run, without running any. Those that are up to date have no reasons."""
        found: dict[Node, list[str]] = {}
        for node in self.graph.nodes.values():
            waits_for = [parent.name for parent in node.parents if found[parent]]
            found[node] = list(node.reasons(saved.get(node.name), self.folder, with_inputs=not waits_for))
            if waits_for and not found[node]:
                found[node] = [f"only if {waits_for[0]}{' or another input' * (len(waits_for) > 1)} gives a new result"]
            if not found[node]:
                node.known = saved[node.name]
        return found

    def current_nodes(self) -> set[Node]:
        """The nodes that are up to date by doit's saved state. From then on their outcomes are known."""
        return {node for node, reasons in self.explain(state.read_outcomes(self.state_file)).items() if not reasons}

    def finish(self) -> list[Diagnostic]:
        """Call once doit has saved its state. Returns every message, each once."""
        try:
            good = [node for node, status in self.statuses.items() if status in SUCCESSES]
            for node in good:
                with contextlib.suppress(BuildError):
                    self._diagnostics += node.locate(node.outcome.diagnostics)
            if any(status != "up-to-date" for status in self.statuses.values()):
                if self.graph.manifest not in good:
                    self._write_partial_manifest()
                self.folder.compact(was_swept=self.graph.manifest in self.statuses)
        except OSError as error:
            self.report(error)
        for nodes in self.graph.by_kernel.values():
            statuses = set(map(self.statuses.get, nodes))
            if statuses <= set(SUCCESSES) and statuses != {"up-to-date"}:
                packs.share_pack(nodes)
        self.engine.close()
        if (remote := self.engine.cache.remote) and remote.is_down and self.engine.upload_mark:
            # Without doit's state the next build goes through the cache again, and makes up the uploads.
            self.state_file.unlink(missing_ok=True)
        return merge_across_targets([*self._diagnostics, *self.engine.notices])

    def report(self, error: OSError) -> None:
        self._diagnostics.append(self._write_error(error))

    def _write_error(self, error: OSError) -> Diagnostic:
        return Diagnostic("error", f"cannot write: {error.strerror}", shown(error.filename or self.folder.path))

    def _write_partial_manifest(self) -> None:
        """After a failed or partial build the old manifest would be false, so it lists what is current."""
        current = self.current_nodes()
        for node in current:
            self.folder.claim(node.name, node.outcome.files)
        if self.graph.manifest in self.statuses:
            self._sweep()
        (self.folder.path / MANIFEST_FILE).unlink(missing_ok=True)
        data = self.graph.manifest.describe(current).encode()
        self.folder.publish(self.graph.manifest.name, {MANIFEST_FILE: data}, {MANIFEST_FILE: digest(data)})

    def close(self) -> None:
        self.engine.close(wait_for_uploads=False)
        self.folder.release()
