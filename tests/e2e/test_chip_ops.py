"""What a chip lacks is refused at its line, whether we know of it or only LLVM does. tests/ops has every op."""

import re

import numpy as np
import pytest
from running import simulated
from support import case, kernel, readelf

# A case, a chip, the op to blame, and what the message says after its name.
REFUSED = [
    ("ballot-width", "gfx942", "gpu.ballot", "gives 32 bits, and a wave has 64 lanes; ask for an i64"),
    ("message-scaled-mfma", "gfx942", "amdgpu.scaled_mfma", r"16x16x128 .* is only on gfx950 \["),
    ("permlane-swap-rdna", "gfx1100", "amdgpu.permlane_swap", "of rows of 32 is only on gfx950; use gpu.shuffle"),
    ("wmma-shape", "gfx1100", "amdgpu.wmma", "16x16x16 .* this chip has in waves of 32 is '.*, vector<16xf16>'"),
    ("buffer-over-4gib", "gfx942", "amdgpu.fat_raw_buffer_cast", "spans 5368709120 bytes, .* pass a memref.subview"),
]


def error_at(source, text, message):
    """A pattern for an error at the first line of code that has the text."""
    lines = enumerate(source.splitlines(), 1)
    number = next(number for number, line in lines if text in line and not line.startswith("//"))
    return rf"k\.mlir:{number}:\d+: error: {message}"


@pytest.mark.parametrize(("name", "chip", "op", "message"), REFUSED, ids=[row[0] for row in REFUSED])
def test_refused_at_the_op(space, name, chip, op, message):
    error = space.compile(case(name), chip, status=1).err
    assert re.search(error_at(case(name), op, f"{op} {message}"), error), error


def test_scaled_mfma_on_the_chip_that_the_message_names(space):
    (kernels,) = simulated(space, case("message-scaled-mfma"), "gfx950")
    out = np.ones((64, 4), np.float32)
    # Each of the 128 terms is 1.5, and each scale 2.
    kernels.launch("mx", np.full((64, 16), 0x33, np.uint8), np.full(64, 128, np.uint8), out, block=64)
    np.testing.assert_array_equal(out, 1 + 128 * 3 * 3)


def test_an_emulated_atomic_beside_a_conversion(space):
    (kernels,) = simulated(space, case("atomic-beside-extf"), "gfx1170")
    sums, first = np.ones(64, np.float16), np.zeros(1, np.float32)
    kernels.launch("main", sums, np.array([2, 3], np.float16), 4, first, block=5)
    assert (list(sums[3:7]), first[0]) == ([1, 11, 16, 1], 2)


def between_load_and_store(op, beside=""):
    body = f"%x = memref.load %data[%t] : memref<4xi32>\n%y = {op}\nmemref.store %y, %data[%t] : memref<4xi32>"
    return kernel("%data: memref<4xi32>", body, beside=beside)


PERMLANE64 = 'llvm.call_intrinsic "llvm.amdgcn.permlane64"(%x) : (i32) -> i32'
DOT = "llvm.amdgcn.sudot4"
DECLARED_DOT = between_load_and_store(
    f"llvm.mlir.constant(true) : i1\n%z = llvm.call @{DOT}(%y, %x, %y, %x, %x, %y) : (i1, i32, i1, i32, i32, i1) -> i32",
    f"llvm.func @{DOT}(i1, i32, i1, i32, i32, i1) -> i32",
).replace("store %y", "store %z")


@pytest.mark.parametrize(
    ("source", "chip", "name", "hosts"),
    [
        (between_load_and_store(PERMLANE64), "gfx942", "llvm.amdgcn.permlane64", "gfx1100, "),
        (DECLARED_DOT, "gfx942", DOT, "gfx1100, "),
    ],
    ids=["call_intrinsic", "declared"],
)
def test_an_intrinsic_that_llvm_fails_on_is_blamed(space, source, chip, name, hosts):
    error = space.compile(source, chip, status=1).err
    assert re.search(error_at(source, name, f"{name} is not on this chip; it is on {hosts}"), error), error
    assert "crashed" not in error


def test_an_op_that_needs_the_other_wave_size_is_blamed(space):
    error = space.without(["chip-ops"], "gfx1100", case("wmma-shape")).build(status=1).err
    message = r"rocdl\.wmma\S+ is not on this chip; it is on this chip in waves of 64"
    assert re.search(error_at(case("wmma-shape"), "amdgpu.wmma", message), error), error


def test_a_failure_that_no_intrinsic_causes_keeps_llvms_words(space):
    source = between_load_and_store('llvm.inline_asm "v_nonsense $0, $1", "=v,v" %x : (i32) -> i32')
    error = space.compile(source, "gfx942", status=1).err
    assert "invalid instruction" in error and "not on this chip" not in error


SQUARE = "func.func @square(%x: i32) -> i32 attributes {no_inline} {\n%y = arith.muli %x, %x : i32\nreturn %y : i32 }"
CALL = "func.call @square(%x) : (i32) -> i32"


@pytest.mark.parametrize("level", [0, 3])
def test_helpers_are_inlined_for_gfx13(space, level):
    (kernels,) = simulated(space, between_load_and_store(CALL, SQUARE), "gfx1310", "--set", f"opt-level={level}")
    kernels.launch("main", data := np.arange(4, dtype=np.int32), block=4)
    assert list(data) == [0, 1, 4, 9]
    assert "square" not in readelf(space.hsaco("gfx1310"))


def test_without_inline_all(space):
    error = space.without(["inline-all"], "gfx1310", between_load_and_store(CALL, SQUARE)).build(status=1).err
    assert "s_wait_bvhcnt; LLVM writes it at opt-level 0, and in each function that it does not inline" in error


def test_no_intrinsic_is_blamed_where_a_plain_kernel_fails_too(space):
    source = between_load_and_store("arith.muli %x, %x : i32\ngpu.barrier")
    error = space.compile(source, "gfx1310", "--set", "opt-level=0", status=1).err
    assert "raise opt-level" in error and "not on this chip" not in error
