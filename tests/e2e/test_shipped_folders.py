"""`load_kernels` on a copy of the manifest and bundles, and with other libraries' arrays."""

import ctypes
import shutil
import struct
import subprocess
import sys

import numpy as np
import pytest
from hip_support import APPLICATION_KERNELS, hip  # noqa: F401
from support import Workspace, kernel

from rocdl_build import ConfigError, load_kernels

# ruff: noqa: F811

SOURCE = kernel("%x: memref<?xf32, strided<[?], offset: ?>>, %y: memref<4xf32>", "", name="add")
DEVICES = ["gfx1030", "gfx942:sramecc+:xnack-", "gfx1100", "gfx942", "gfx1101"]


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("shipped"))
    cache = {"ROCDL_BUILD_CACHE": str(space.root / "cache")}
    space.compile(SOURCE, "gfx942,gfx1100,gfx11-generic", "--emit", "compress", env=cache)
    return space.out


@pytest.fixture
def shipped(build, tmp_path):
    (tmp_path / "wheel/k").mkdir(parents=True)
    for name in ("manifest.json", "k/kernels.hipfb"):
        shutil.copy(build / name, tmp_path / "wheel" / name)
    return tmp_path / "wheel"


@pytest.fixture
def runtime(hip):
    return ctypes.CDLL(str(hip.install(APPLICATION_KERNELS, DEVICES).library))


class Foreign:
    """Another library's array. NumPy writes the capsule, which is then made to point at the stand-in's memory."""

    def __init__(self, runtime, array, device=(10, 1)):
        self.runtime, self.array, self.device, self.streams = runtime, array, device, []
        self.whole, self.memory = array if array.base is None else array.base, ctypes.c_void_p()
        runtime.hipMalloc(ctypes.byref(self.memory), ctypes.c_size_t(self.whole.nbytes))
        self._copy(self.memory, ctypes.c_void_p(self.whole.ctypes.data))

    def _copy(self, to, source):
        assert self.runtime.hipMemcpy(to, source, ctypes.c_size_t(self.whole.nbytes), 4) == 0

    def fetched(self):
        self._copy(ctypes.c_void_p(self.whole.ctypes.data), self.memory)
        return self.array.tolist()

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream=None, **more):
        self.streams.append(stream)
        capsule = self.array.__dlpack__(**more)
        content = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        name, skipped = (b"dltensor_versioned", 32) if more else (b"dltensor", 0)
        tensor = content(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name) + skipped
        ctypes.memmove(tensor, struct.pack("Qii", self.memory.value, *self.device), 16)
        ctypes.memmove(tensor + 40, struct.pack("Q", self.array.ctypes.data - self.whole.ctypes.data), 8)
        return capsule


class Older(Foreign):
    def __dlpack__(self, stream=None):
        return super().__dlpack__(stream)


def floats(count):
    return np.arange(count, dtype=np.float32)


def test_a_gpu_needs_neither_the_rest_of_the_folder_nor_the_compiler(shipped, runtime, hip):
    script = """import sys, numpy as np, rocdl_build
kernels = rocdl_build.load_kernels(sys.argv[1], "k", on="gpu")
y = np.ones(4, np.float32)
kernels.launch("add", np.arange(4, dtype=np.float32), y)
print(kernels.chip, y)
print(*sys.modules)"""
    done = subprocess.run([sys.executable, "-c", script, shipped], check=True, capture_output=True, text=True)
    result, modules = done.stdout.splitlines()
    assert result == "gfx942 [1. 2. 3. 4.]" and hip.calls("hipModuleLoadData") == ["device 1 mach 0x4c"]
    parts = ("worker", "rewrites", "executors", "build", "graph", "runtime.sim")
    compiler = ("flydsl", "iree", "doit", "networkx", "jinja2", *(f"rocdl_build.{part}" for part in parts))
    assert [name for name in modules.split() if name.startswith(compiler)] == []


def test_the_current_device_gets_its_closest_entry(shipped, runtime):
    chosen = []
    for device in (2, 4, 0):
        runtime.hipSetDevice(device)
        chosen.append(load_kernels(shipped, "k", on="gpu").chip)
    assert chosen == ["gfx1100", "gfx11-generic", "gfx942"]


def test_what_such_a_folder_cannot_do_is_said(shipped, runtime, monkeypatch):
    with pytest.raises(ConfigError, match=r"the simulator runs IR, and this folder lacks \.rocdl-build/run/k/gfx942/"):
        load_kernels(shipped, "k", chip="gfx942")
    with pytest.raises(ConfigError, match="`call` needs the build's stage files"):
        load_kernels(shipped, "k", on="gpu").call("main")
    (shipped / "k/kernels.hipfb").write_bytes(b"CCOB")
    with pytest.raises(ConfigError, match=r"kernels\.hipfb.*differs from the manifest"):
        load_kernels(shipped, "k", on="gpu")
    monkeypatch.setenv("HIP_STAND_IN_DEVICES", "gfx900")
    with pytest.raises(ConfigError, match=r"any of gfx942, .*: device 0 is gfx900"):
        load_kernels(shipped, "k", on="gpu")


@pytest.mark.parametrize("kind", [Foreign, Older])
def test_device_arrays_are_used_where_they_are(shipped, runtime, hip, kind):
    kernels = load_kernels(shipped, "k", on="gpu")
    x, y = kind(runtime, floats(12)[10:2:-2], (10, 3)), kind(runtime, floats(4), (10, 3))
    references = sys.getrefcount(y.array)
    for _ in range(2):
        kernels.launch("add", x, y)
    assert len(hip.calls("hipMemcpy")) == len(hip.calls("hipMalloc")) == 2, "only the arrays' own"
    assert hip.calls("hipModuleLoadData") == ["device 1 mach 0x4c", "device 3 mach 0x4c"] and hip.current_device() == 0
    after = sys.getrefcount(y.array)
    assert y.fetched() == [20, 17, 14, 11] and y.streams == [0, 0] and after == references
    kernels.launch("add", floats(4), y)
    assert y.fetched() == [20, 18, 16, 14]


@pytest.mark.parametrize(
    ("array", "device", "words"),
    [
        (np.zeros(4, np.int32), (10, 1), "dtype is int32, not float32"),
        (floats(5), (10, 1), "size 5 in dimension 0, not 4"),
        (np.zeros((4, 1), np.float32), (10, 1), "rank 2, not 1"),
        (floats(8)[::2], (10, 1), "stride in dimension 0 is 8 bytes, not 4"),
        (np.zeros(20, np.uint8)[1:17].view(np.float32), (10, 1), "address is not a multiple of 4"),
        (floats(4), (10, 3), "on device 3, and an earlier one is on device 1"),
        (floats(4), (2, 0), "type 2, and not on an AMD GPU"),
    ],
)
def test_a_device_array_that_does_not_fit_is_refused(shipped, runtime, hip, array, device, words):
    with pytest.raises(ConfigError, match=f"argument 1 of 'add'.*{words}"):
        load_kernels(shipped, "k", on="gpu").launch("add", Foreign(runtime, floats(4)), Foreign(runtime, array, device))
    assert hip.calls("hipModuleLaunchKernel") == []


def test_arrays_on_another_chip_are_refused(shipped, runtime):
    with pytest.raises(ConfigError, match="on device 2, which is gfx1100, and these kernels are for gfx942"):
        load_kernels(shipped, "k", on="gpu").launch("add", floats(4), Foreign(runtime, floats(4), (10, 2)))


def test_the_simulator_takes_only_the_cpus_arrays(build, runtime):
    class OnTheCpu:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    y = floats(4)
    load_kernels(build, "k", on="gpu").launch("add", floats(4), OnTheCpu(y))
    assert y.tolist() == [0, 2, 4, 6]
    with pytest.raises(ConfigError, match='only `launch` with on="gpu" takes such an array'):
        load_kernels(build, "k", chip="gfx942").launch("add", OnTheCpu(y), Foreign(runtime, y))
