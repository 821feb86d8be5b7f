"""Makes the worker's own folder look like the ROCm install that MLIR's back end expects."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from rocdl_build.spec.toolchain import DEVICE_LIBRARIES, IREE_LIBS, Toolchain, package_folder

# Relative, so that no path of this machine reaches a pass option.
ROOT = "."
LIBRARIES = "amdgcn/bitcode"
# The same with empty device libraries, for looking at one linked file by itself.
BARE_ROOT = "bare"
LINKER = Path("llvm/bin/ld.lld")
_RELAY = """#!/bin/sh
printf '%s\\n' "$@" '' > link.request
read -r status < link.status
exit "$status"
"""

_library: Path | None = None
_started_ahead: "subprocess.Popen[bytes] | None" = None


def lay_out(toolchain: Toolchain) -> None:
    global _library
    LINKER.parent.mkdir(parents=True)
    Path(LIBRARIES).parent.mkdir()
    Path(LIBRARIES).symlink_to(toolchain.device_libs)
    Path(BARE_ROOT, LIBRARIES).mkdir(parents=True)
    for name in DEVICE_LIBRARIES:
        Path(BARE_ROOT, LIBRARIES, name).touch()
    linker = Path(toolchain.linker)
    if linker.parent == package_folder(IREE_LIBS):
        _library = linker.with_name("libIREECompiler.so")
        os.mkfifo("link.request")
        os.mkfifo("link.status")
        LINKER.write_text(_RELAY)
    else:
        # lld picks its flavour by its own name, or else needs to be told.
        flavour = "" if linker.name.startswith("ld") else "-flavor gnu "
        LINKER.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.quote(str(linker))} {flavour}"$@"\n'))
    LINKER.chmod(0o755)


def start_linker_ahead() -> None:
    """Does not wait for it."""
    global _started_ahead
    if _library is not None:
        _started_ahead = _new_link_server(_library)


def start_linker() -> None:
    if _library is None:
        return
    if _started_ahead is not None:
        _wait_until_loaded(_started_ahead)
    if not _is_linker_running():
        _wait_until_loaded(_new_link_server(_library))
        if not _is_linker_running():
            raise OSError("the linker did not start; `rocdl-build doctor` checks the install")


def _new_link_server(library: Path) -> "subprocess.Popen[bytes]":
    script = Path(__file__).with_name("link_server.py")
    return subprocess.Popen([sys.executable, "-I", "-S", script, library], stdout=subprocess.PIPE)


def _wait_until_loaded(server: "subprocess.Popen[bytes]") -> None:
    assert server.stdout is not None
    server.stdout.read()


def _is_linker_running() -> bool:
    """Asks its pipe, since the process that started it may have been a fork that is gone."""
    try:
        os.close(os.open("link.request", os.O_WRONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True
