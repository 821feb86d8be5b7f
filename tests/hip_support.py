"""HIP's real headers and runtime, and a stand-in for the runtime. Import the `hip` fixture to use it."""

import ctypes
import functools
import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from support import ROOT, tool

# Read now, since tests change their working folder.
_PREFIX = os.environ.get("ROCDL_TESTS_HIP_PREFIX") and Path(os.environ["ROCDL_TESTS_HIP_PREFIX"]).resolve()
APPLICATION_KERNELS = (ROOT / "tests/runtime/application_kernels.inc").read_text()


def hip_prefix():
    """A folder with include/hip and lib/libamdhip64.so, as ROCm has them."""
    return _PREFIX or pytest.skip("ROCDL_TESTS_HIP_PREFIX is not set")


def compile_with_hip(*arguments):
    """Runs the C++ compiler with HIP's headers on its path."""
    command = [tool("g++"), "-std=c++17", "-D__HIP_PLATFORM_AMD__", "-isystem", hip_prefix() / "include", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@functools.cache
def _compiled(imitations, flags):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "imitations.inc").write_text(imitations)
        source, library = ROOT / "tests/runtime/hip_stand_in.cpp", Path(folder, "library.so")
        compile_with_hip(
            "-shared", "-fPIC", "-I", folder, '-DIMITATIONS="imitations.inc"', *flags, source, "-o", library
        )
        return library.read_bytes()


class StandIn:
    """See runtime/hip_stand_in.cpp. Each test gets a copy of the library, and so a state, of its own."""

    def __init__(self, prefix, monkeypatch):
        self.prefix, self._monkeypatch = prefix, monkeypatch
        self.library, self._log = prefix / "lib/libamdhip64.so", prefix / "calls.log"

    def install(self, imitations="", devices=("gfx942:sramecc+:xnack-",), as_hip_5=False):
        """Makes it the HIP runtime of this process and its children. `imitations` is C++, with a KERNEL for each."""
        self.library.parent.mkdir(parents=True)
        self.library.write_bytes(_compiled(imitations, ("-DAS_HIP_5",) if as_hip_5 else ()))
        self._log.touch()
        self._monkeypatch.setenv("ROCDL_BUILD_HIP_LIBRARY", str(self.library))
        self._monkeypatch.setenv("HIP_STAND_IN_LOG", str(self._log))
        self._monkeypatch.setenv("HIP_STAND_IN_DEVICES", ",".join(devices))
        return self

    def fail(self, function):
        self._monkeypatch.setenv("HIP_STAND_IN_FAIL", function)

    def calls(self, function):
        """What each call of a function was given, in any process."""
        lines = [line.partition(" ") for line in self._log.read_text().splitlines()]
        return [details for name, _, details in lines if name == function]

    def held(self):
        """How many allocations, registrations, modules and events this process has not given back."""
        return ctypes.CDLL(str(self.library)).stand_in_held()

    def current_device(self):
        device = ctypes.c_int()
        ctypes.CDLL(str(self.library)).hipGetDevice(ctypes.byref(device))
        return device.value


@pytest.fixture
def hip(tmp_path, monkeypatch):
    hip_prefix()
    return StandIn(tmp_path / "hip", monkeypatch)
