"""The process that workers are forked from, so that MLIR is loaded once however many there are."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence

import msgspec

from rocdl_build.executors import scratch
from rocdl_build.spec import shipped
from rocdl_build.spec.toolchain import Toolchain

# Only what Python needs to start. ROCM_PATH, LLD_VERSION, the locale and the like would change outputs.
_INHERITED = ("HOME", "LD_LIBRARY_PATH", "PATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONDONTWRITEBYTECODE")


def inherited_environment(toolchain: Toolchain) -> dict[str, str]:
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    bindings_root = toolchain.bindings_folder.rsplit("/", toolchain.bindings.count(".") + 1)[0]
    given = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(":") if path]
    # A site-packages folder is found anyway, and ahead of the standard library it could shadow that.
    roots = [root for root in (str(shipped.PACKAGE.parent), bindings_root) if not root.endswith("-packages")]
    fixed = {"LC_ALL": "C", "PYTHONUTF8": "1", "PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"}
    return environment | fixed | {"PYTHONPATH": ":".join([*roots, *given])}


class Nursery:
    def __init__(self, toolchain: Toolchain, is_eager: bool) -> None:
        """An eager one first loads what most builds need. The workers of another each load what their jobs need."""
        self.errors = scratch.make_file()
        self._orders, orders = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        theirs, self._lifeline = os.pipe()
        with orders:
            self.process: subprocess.Popen[bytes] = subprocess.Popen(
                [
                    sys.executable,
                    "-m",
                    "rocdl_build.worker",
                    str(theirs),
                    msgspec.json.encode(toolchain),
                    str(is_eager),
                ],
                stdin=orders.fileno(),
                # Whatever a pass or a rewrite prints.
                stdout=subprocess.DEVNULL,
                stderr=self.errors,
                cwd=shipped.PIPELINES,  # Python imports from its working folder, and this one has no code
                env=inherited_environment(toolchain),
                pass_fds=[theirs],
                start_new_session=True,
            )
        os.close(theirs)

    def order_worker(self, folder: str, descriptors: Sequence[int]) -> None:
        """Does not wait. If the nursery dies first, the descriptors are closed."""
        with contextlib.suppress(ConnectionError):
            socket.send_fds(self._orders, [os.fsencode(folder)], descriptors)

    def stop(self) -> None:
        """Its workers go on."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._orders.close()
        os.close(self.errors)
        os.close(self._lifeline)
