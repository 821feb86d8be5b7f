"""Makes the worker's own folder look like the ROCm install that MLIR's back end expects."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from rocdl_build.spec.toolchain import IREE_LIBS, Toolchain, package_folder

# Relative, so that no path of this machine reaches a pass option.
ROOT = "."
LINKER = Path("llvm/bin/ld.lld")
_RELAY = """#!/bin/sh
printf '%s\\n' "$@" '' > link.request
read -r status < link.status
exit "$status"
"""

_library: Path | None = None
_server: "subprocess.Popen[bytes] | None" = None


def lay_out(toolchain: Toolchain) -> None:
    global _library
    LINKER.parent.mkdir(parents=True)
    Path("amdgcn").mkdir()
    Path("amdgcn/bitcode").symlink_to(toolchain.device_libs)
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


def start_linker() -> None:
    global _server
    if _library is not None and (_server is None or _server.poll() is not None):
        script = Path(__file__).with_name("link_server.py")
        _server = subprocess.Popen([sys.executable, "-I", "-S", script, _library], stdout=subprocess.PIPE)
        assert _server.stdout is not None
        if not _server.stdout.readline():
            raise OSError("the linker did not start; `rocdl-build doctor` checks the install")
