"""Builds a source and loads it for each target: on the simulator or, for an owner of a GPU, on that."""

import os

import pytest
from support import Workspace

import rocdl_build
from rocdl_build.cli import main
from rocdl_build.cli.commands.compile import project_of

GPU = os.environ.get("ROCDL_TESTS_CHIP") if os.environ.get("ROCDL_TESTS_ON") == "gpu" else None


def simulated(space, source, chips, *arguments, **settings):
    """The kernels for each target, on the simulator. `arguments` are those of `rocdl-build compile`."""
    path = space.write("k.mlir", source)
    parsed = main.parse(["compile", str(path), "--chip", chips, "-o", str(space.out), *map(str, arguments)])
    # In this process, since starting the command would take longer than most of these builds.
    result = rocdl_build.Project(project_of(parsed, path, space.out)).build(jobs=1)
    assert result.ok, "\n".join(map(str, result.diagnostics))
    targets = space.manifest()["kernels"]["k"]["targets"]
    return [rocdl_build.load_kernels(space.out, "k", chip=target, **settings) for target in targets]


def loaded(space, source, chips, *arguments):
    """As `simulated`. With a GPU, that takes the place of the targets that have its wave size."""
    targets = simulated(space, source, chips, *arguments)
    if GPU is None:
        return targets
    beside = Workspace(space.root / "gpu")
    if beside.compile(source, GPU, *arguments, status=None).status != 0:
        pytest.skip(f"the test does not build for {GPU}")
    on_gpu = rocdl_build.load_kernels(beside.out, "k", on="gpu")
    return [on_gpu if target.wave_size == on_gpu.wave_size else target for target in targets]


def on_every_wave(space, source, *arguments):
    """Each way in which values cross lanes: CDNA, CDNA4, wave32, and wave64 with and without permlane64."""
    yield from loaded(space, source, "gfx803,gfx950,gfx1100", *arguments)
    yield from loaded(space, source, "gfx1030,gfx1100", "--set", "wave-size=64", *arguments)
