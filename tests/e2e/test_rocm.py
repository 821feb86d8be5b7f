"""What ROCm's own reader makes of the outputs, and the oldest ROCm that they need."""

import pytest
from comgr import Comgr, Refused
from hip_support import hip_prefix
from support import readelf, scale

import rocdl_build
from rocdl_build.artifacts.bundle import write_bundle

# Each target, with a device that it is for, as the driver names it.
DEVICES = {
    "gfx90a:xnack+": "gfx90a:sramecc+:xnack+",
    "gfx90a:xnack-": "gfx90a:sramecc+:xnack-",
    "gfx942": "gfx942:sramecc+:xnack-",
    "gfx1030": "gfx1030",
    "gfx1201": "gfx1201",
}


@pytest.fixture
def comgr():
    return Comgr(hip_prefix() / "lib/libamd_comgr.so")


def test_comgr_reads_every_kind_of_object_and_bundle(space, comgr):
    more = """[kernel.k]\nmatrix.abi = [400, 500, 600]
    [kernel.packed]\nsource = "kernels/k.mlir"\noutput.compress = true
    [kernel.wide]\nsource = "kernels/k.mlir"\nchips = ["gfx1030"]\nwave-size = 64\ndebug = true"""
    space.project(list(DEVICES), more, k=scale()).build()
    kernels = space.manifest()["kernels"]
    assert len(kernels) == 5
    for name, record in kernels.items():
        bundle = (space.out / name / "kernels.hipfb").read_bytes()
        assert bundle.startswith(b"CCOB") == (name == "packed")
        assert not comgr.entry(bundle, "gfx1100")
        for target, built in record["targets"].items():
            found, figures = comgr.entry(bundle, DEVICES[target]), space.figures(target, name)
            assert found == (space.out / built["modules"]["kernels"]["path"]).read_bytes()
            assert comgr.target(found) == target
            read = comgr.first_kernel(found, ".symbol", ".wavefront_size", ".kernarg_segment_size", ".vgpr_count")
            assert read == ["main.kd", *(str(figures[key]) for key in ("wave_size", "kernarg_size", "vgprs"))]


def test_what_needs_a_later_rocm_is_beyond_this_comgr(space, comgr):
    space.compile(scale(), "gfx950,gfx11-generic,gfx1250")
    targets = space.manifest()["kernels"]["k"]["targets"]
    oldest = {target: record["oldest_rocm"]["code_object"] for target, record in targets.items()}
    assert oldest == {"gfx950": "7.0", "gfx11-generic": "6.4", "gfx1250": None}
    for chip in ("gfx950", "gfx1250"):
        with pytest.raises(Refused):
            comgr.target(space.hsaco(chip).read_bytes())
    assert comgr.target(space.hsaco("gfx11-generic").read_bytes()) == "gfx11-generic"
    assert not comgr.entry((space.out / "k/kernels.hipfb").read_bytes(), "gfx1100")


def test_an_index_that_hip_would_not_read_to_its_end_is_refused(space, comgr):
    signs = [f"{chips}:sramecc{a}:xnack{b}" for chips in ("cdna", "gfx906") for a in "+-" for b in "+-"]
    chips = ["rdna", "gfx*-generic", "gfx8*", "gfx125?", *signs, "gfx90[0249c]:xnack+", "gfx90[0249c]:xnack-"]
    error = space.project(chips, k=scale()).run("plan", status=2).err
    assert "k.mlir: error: a bundle of" in error and "HIP reads only 4096" in error
    space.project(chips, "[output]\ncompress = true").run("plan")
    objects = {f"gfx{number}": b"other" for number in range(2000, 2080)} | {"gfx1100": b"wanted"}
    assert comgr.entry(write_bundle(objects, compress=True), "gfx1100") == b"wanted"
    with pytest.raises(Refused):
        comgr.entry(write_bundle(objects, compress=False), "gfx1100")


def test_the_abi_follows_the_oldest_rocm(space):
    more = """[options]\noldest-rocm = 6.1\n[chip.gfx1201]\noldest-rocm = "6.3.3"
    [kernel.packed]\nsource = "kernels/k.mlir"\nchips = "gfx942"\noldest-rocm = "6.2"\noutput.compress = true
    [kernel.k]"""
    space.project(["gfx942", "gfx1201"], more, k=scale()).build()
    assert "ABI Version: 3" in " ".join(readelf(space.hsaco("gfx942")).split())
    assert "ABI Version: 4" in " ".join(readelf(space.hsaco("gfx1201")).split())
    kernels = space.manifest()["kernels"]
    assert kernels["k"]["targets"]["gfx942"]["oldest_rocm"] == {"code_object": "5.7", "bundle": "5.7"}
    assert kernels["k"]["targets"]["gfx1201"]["oldest_rocm"] == {"code_object": "6.3", "bundle": "6.3"}
    assert kernels["packed"]["targets"]["gfx942"]["oldest_rocm"] == {"code_object": "5.7", "bundle": "6.2"}


@pytest.mark.parametrize(
    ("chip", "release", "more", "message"),
    [
        ("gfx942", "6.2", "abi = 600", "abi = 600 needs ROCm 6.3, and oldest-rocm is 6.2"),
        ("gfx942", "6.1", "[output]\ncompress = true", "a compressed bundle needs ROCm 6.2"),
        ("gfx11-generic", "6.3", "", "gfx11-generic needs ROCm 6.4"),
        ("gfx950", "6.10", "", "gfx950 needs ROCm 7.0"),
        ("gfx1310", "10.0", "", "no ROCm release is known to load gfx1310"),
        ("gfx942", "six", "", "oldest-rocm is a release such as"),
        ("gfx90a", "4.5", "", "nothing is known of what ROCm loads before 5.6"),
    ],
)
def test_what_the_oldest_rocm_lacks_is_refused(space, chip, release, more, message):
    space.project([chip], f'[options]\noldest-rocm = "{release}"\n{more}', k=scale())
    with pytest.raises(rocdl_build.ConfigError) as caught:
        rocdl_build.load_project(space.root).build()
    assert f"rocdl-build.toml:5:1: error: options.oldest-rocm: {message}" in str(caught.value)
