"""The process that workers are forked from, so that MLIR is loaded once however many there are.

It can be started before anything is known of the build, so this file imports little.
"""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence

from rocdl_build.spec import shipped

# Only what Python needs to start. ROCM_PATH, LLD_VERSION, the locale and the like would change outputs.
_INHERITED = ("HOME", "LD_LIBRARY_PATH", "PATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONDONTWRITEBYTECODE")


def inherited_environment(*import_roots: str) -> dict[str, str]:
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    given = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(":") if path]
    # A site-packages folder is found anyway, and ahead of the standard library it could shadow that.
    roots = [root for root in (str(shipped.PACKAGE.parent), *import_roots) if not root.endswith("-packages")]
    fixed = {"LC_ALL": "C", "PYTHONUTF8": "1", "PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"}
    return environment | fixed | {"PYTHONPATH": ":".join([*roots, *given])}


class Nursery:
    def __init__(self, environment: dict[str, str]) -> None:
        """It imports our code, and then waits for `assign`. Raises OSError."""
        self.environment, self._is_stopped = environment, False
        with tempfile.TemporaryFile(buffering=0) as file:
            self.errors = os.dup(file.fileno())
        self._orders, orders = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        theirs, self._lifeline = os.pipe()
        with orders:
            self.process: subprocess.Popen[bytes] = subprocess.Popen(
                [sys.executable, "-m", "rocdl_build.worker", str(theirs)],
                stdin=orders.fileno(),
                # Whatever a pass or a rewrite prints.
                stdout=subprocess.DEVNULL,
                stderr=self.errors,
                cwd=shipped.PIPELINES,  # Python imports from its working folder, and this one has no code
                env=environment,
                pass_fds=[theirs],
                start_new_session=True,
            )
        os.close(theirs)

    def assign(self, assignment: bytes) -> None:
        """An encoded protocol.Assignment. Call it once, before any worker is ordered."""
        with contextlib.suppress(ConnectionError):
            self._orders.send(assignment)

    def order_worker(self, folder: str, descriptors: Sequence[int]) -> None:
        """Does not wait. If the nursery dies first, the descriptors are closed."""
        with contextlib.suppress(ConnectionError):
            socket.send_fds(self._orders, [os.fsencode(folder)], descriptors)

    def stop(self) -> None:
        """Its workers go on."""
        if self._is_stopped:
            return
        self._is_stopped = True
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._orders.close()
        os.close(self.errors)
        os.close(self._lifeline)
