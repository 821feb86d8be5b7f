"""Occupancy, against what LLVM says of the same kernels."""

import random
import re

import pytest
from support import kernel, output_of

from rocdl_build.artifacts.code_object import read_code_object
from rocdl_build.spec.chips import chip_table


def random_kernel(number, chip, rng):
    """LLVM IR that claims registers and LDS, and does nothing with them."""
    threads = rng.choice([None, None, 32, 64, 100, 128, 192, 256, 320, 512, 704, 1024])
    # One need at a time is large, so that each limit gets its turn.
    large = rng.choice(["vgprs", "vgprs", "sgprs", "lds", "lds", "cap", "none"])
    vgprs, sgprs = rng.randrange(256 if large == "vgprs" else 16), rng.randrange(72, 96) if large == "sgprs" else 8
    # Whole steps of those in which the chip hands LDS out, since llc 22 does not round it up.
    step = 2048 if "gfx12.5" in chip.family else 2560
    lds = step * int((chip.lds_bytes / step) ** rng.random()) if large == "lds" else 4
    claimed = [f"v{vgprs}", f"s{sgprs}", *([f"a{vgprs // 2}"] if "mfma" in chip.has and number % 2 else [])]
    attributes = f'"amdgpu-flat-work-group-size"="{threads or 1},{threads or rng.choice([64, 256, 1024])}"'
    if large == "cap" and (threads or 1024) <= 256:
        attributes += f' "amdgpu-waves-per-eu"="1,{rng.choice([4, 5, 6])}"'
    if "rdna" in chip.family and number % 3 == 0:
        attributes += ' "target-features"="+cumode"'
    required = f"!reqd_work_group_size !{{i32 {threads}, i32 1, i32 1}}" if threads else ""
    clobbers = ",".join(f"~{{{name}}}" for name in claimed)
    return f"""@lds{number} = addrspace(3) global [{lds} x i8] poison
    define amdgpu_kernel void @k{number}() {attributes} {required} {{
      store volatile i8 0, ptr addrspace(3) @lds{number}
      call void asm sideeffect "", "{clobbers}"()
      ret void
    }}
    """


@pytest.fixture(scope="module")
def known_to_llc():
    listing = output_of("sh", "-c", "llc-22 -mtriple=amdgcn -mcpu=help 2>&1")
    return [chip for chip in chip_table().values() if re.search(rf"^ +{chip.name} +- Select", listing, re.M)]


def test_it_is_what_llc_prints(space, known_to_llc):
    rng, limits = random.Random(0), set()
    targets = [(chip, wave) for chip in known_to_llc for wave in chip.wave_sizes]
    for chip, wave in targets:
        text = "".join(random_kernel(number, chip, rng) for number in range(24))
        source = space.write("k.ll", text.replace("+cumode", f"+cumode,+wavefrontsize{wave}"))
        flags = ["-mtriple=amdgcn-amd-amdhsa", f"-mcpu={chip.name}", f"-mattr=+wavefrontsize{wave}", "-O0", source]
        printed = re.findall(r"; Occupancy: (\d+)", output_of("llc-22", *flags, "-o", "-"))
        output_of("llc-22", *flags, "-filetype=obj", "-o", space.root / "k.o")
        output_of("ld.lld-22", "-shared", space.root / "k.o", "-o", space.root / "k.hsaco")
        kernels = read_code_object((space.root / "k.hsaco").read_bytes()).kernels
        for ours, theirs in zip(kernels, printed, strict=True):
            assert ours.occupancy == int(theirs), (chip.name, ours)
        limits |= {each.occupancy_limit for each in kernels}
    assert len(known_to_llc) > 40 and limits == {"chip", "vgprs", "sgprs", "lds", "block"}


def test_newer_chips_hold_the_waves_that_llvm_claims_registers_for(space, known_to_llc):
    attributes = 'gpu.kernel, rocdl.kernel, rocdl.flat_work_group_size = "1,64", passthrough = [["amdgpu-waves-per-eu", "{0},{0}"]]'
    functions = [f"llvm.func @k{n}() attributes {{{attributes.format(n)}}} {{ llvm.return }}\n" for n in (7, 9, 12)]
    newer = [name for name, chip in chip_table().items() if chip not in known_to_llc]
    space.compile(f"gpu.module @kernels {{\n{''.join(functions)}}}", ",".join(newer))
    for name in newer:
        kernels = space.manifest()["kernels"]["k"]["targets"][name]["modules"]["kernels"]["kernels"]
        assert [each["occupancy"] for each in kernels] == [7, 9, 12], name


def test_lds_is_rounded_up_as_the_pinned_llvm_does(space):
    """Where it misses `amdgpu-waves-per-eu`, it warns with its own figure."""
    template = """gpu.module @kernels {
    //$ for blocks in [5, 7, 9, 11, 13, 15, 17, 21, 25, 29]
    llvm.mlir.global internal @lds${blocks}() {addr_space = 3 : i32} : !llvm.array<${lds_bytes // blocks} x i8>
    llvm.func @k${blocks}() attributes {gpu.kernel, rocdl.kernel, rocdl.flat_work_group_size = "${wave_size},${wave_size}",
        rocdl.reqd_work_group_size = array<i32: ${wave_size}, 1, 1>, passthrough = [["amdgpu-waves-per-eu", "${16 if wave_size == 32 else 8}"]]} {
      %place = llvm.mlir.addressof @lds${blocks} : !llvm.ptr<3>
      %one = llvm.mlir.constant(1 : i8) : i8
      llvm.store volatile %one, %place : i8, !llvm.ptr<3>
      llvm.return
    }
    //$ endfor
    }"""
    space.write("kernels/k.mlir.in", template)
    diagnostics = space.project(list(chip_table()), "[kernel.k]").build().json["diagnostics"]
    theirs = {
        (target, found[1]): int(found[2])
        for item in diagnostics
        if (found := re.search(r"in '(\w+)'.*final occupancy is (\d+)", item["message"]))
        for target in item["targets"]
    }
    ours = {
        (name, each["name"]): each["occupancy"]
        for name, target in space.manifest()["kernels"]["k"]["targets"].items()
        for each in target["modules"]["kernels"]["kernels"]
    }
    assert len(theirs) > 8 * len(chip_table()) and {key: ours[key] for key in theirs} == theirs


def test_the_budget_is_a_floor(space):
    body = """%lds = memref.alloc() : memref<4096xindex, 3>
    memref.store %t, %lds[%t] : memref<4096xindex, 3>
    gpu.barrier
    %x = memref.load %lds[%i] : memref<4096xindex, 3>
    memref.store %x, %out[] : memref<index>"""
    source = kernel("%out: memref<index>, %i: index", body, "known_block_size = array<i32: 256, 1, 1>")
    # Two blocks of 32 kB fit a compute unit, and each has one wave on each of its four SIMDs.
    space.project(["gfx942"], "[budget]\noccupancy = 2", k=source).build()
    failed = space.project(["gfx942"], "[budget]\noccupancy = 3", k=source).build(status=1).json
    (error,) = failed["diagnostics"]
    assert "an occupancy of 2 waves per SIMD, limited by its LDS; the budget asks for 3" in error["message"]
    assert (error["line"], failed["codegen_runs"]) == (2, 0)
