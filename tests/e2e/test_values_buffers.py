"""Buffer resources: what their range check lets through, and loads straight to LDS."""

import numpy as np
import pytest
from running import loaded, simulated
from support import kernel

import rocdl_build

CHIPS = "gfx900,gfx942,gfx1030,gfx1201,gfx1250"
FAT = "memref<?xf32, #amdgpu.address_space<fat_raw_buffer>>"
INDEX = "%i = arith.index_cast %t : index to i32\n"
COPY = "%from: memref<?xf32>, %to: memref<?xf32>"


def numbers(count):
    return np.arange(1, count + 1, dtype=np.float32)


def raw_copy(attributes="", after=""):
    body = f"""%x = amdgpu.raw_buffer_load {{{attributes}}} %from[%i] {after} : memref<?xf32>, i32 -> f32
    amdgpu.raw_buffer_store %x -> %to[%i] : f32 -> memref<?xf32>, i32"""
    return kernel(COPY, f"{INDEX}%two = arith.constant 2 : i32\n{body}")


def fat_copy(options=""):
    body = f"""%bytes = arith.constant 40 : i64
    %source = amdgpu.fat_raw_buffer_cast %from {options} : memref<?xf32> to {FAT}
    %target = amdgpu.fat_raw_buffer_cast %to : memref<?xf32> to {FAT}
    %four = arith.constant 4 : index
    %at = arith.muli %t, %four : index
    %x = vector.load %source[%at] : {FAT}, vector<4xf32>
    vector.store %x, %target[%at] : {FAT}, vector<4xf32>"""
    return kernel(COPY, body)


@pytest.mark.parametrize("source", [raw_copy(), fat_copy()], ids=["raw", "fat"])
def test_past_the_end_a_load_gives_zero_and_a_store_is_dropped(space, source):
    for kernels in loaded(space, source, CHIPS):
        out = np.full(64, -1, np.float32)
        kernels.launch("main", numbers(64)[:10], out[:21], block=(64,))
        assert list(out) == [*numbers(10), *[0] * 11, *[-1] * 43]


def through_a_view(offset, strides, is_dynamic=False):
    """Reads the last element of a 3x2 view both ways, and then overwrites it."""
    shape, spelt, layout = "3x2", strides, f"strided<{strides}, offset: {offset}>"
    if is_dynamic:
        shape, spelt, layout = "?x2", "[%row, %column]", "strided<[?, ?], offset: ?>"
    view, fat = (
        f"memref<{shape}xf32, {layout}>",
        f"memref<{shape}xf32, {layout}, #amdgpu.address_space<fat_raw_buffer>>",
    )
    place = f"offset: [{'%offset' if is_dynamic else offset}], sizes: [{'%three' if is_dynamic else 3}, 2]"
    body = f"""%one = arith.constant 1 : index
    %two = arith.constant 2 : index
    %i = arith.constant 2 : i32
    %j = arith.constant 1 : i32
    %view = memref.reinterpret_cast %data to {place}, strides: {spelt} : memref<32xf32> to {view}
    %x = amdgpu.raw_buffer_load %view[%i, %j] : {view}, i32, i32 -> f32
    %fat = amdgpu.fat_raw_buffer_cast %view : {view} to {fat}
    %y = memref.load %fat[%two, %one] : {fat}
    %sum = arith.addf %x, %y : f32
    amdgpu.raw_buffer_store %sum -> %view[%i, %j] : f32 -> {view}, i32, i32
    %old = amdgpu.raw_buffer_atomic_fadd %x -> %view[%i, %j] : f32 -> {view}, i32, i32"""
    return kernel("%data: memref<32xf32>, %offset: index, %three: index, %row: index, %column: index", body)


VIEWS = [(8, [2, 1]), (0, [8, 3]), (3, [0, 0]), (1, [1, 1])]


def assert_triples_the_last(kernels, offset, strides):
    data, expected = numbers(32), numbers(32)
    kernels.launch("main", data, offset, 3, *strides)
    expected[offset + 2 * strides[0] + strides[1]] *= 3
    np.testing.assert_array_equal(data, expected)


@pytest.mark.parametrize(("offset", "strides"), VIEWS)
def test_a_resource_covers_its_view(space, offset, strides):
    for kernels in loaded(space, through_a_view(offset, strides), "gfx942,gfx1100"):
        assert_triples_the_last(kernels, offset, strides)


def test_a_resource_covers_a_dynamic_view(space):
    for kernels in loaded(space, through_a_view(*VIEWS[0], is_dynamic=True), "gfx942,gfx1100,gfx1250"):
        for view in VIEWS:
            assert_triples_the_last(kernels, *view)


def test_without_buffer_views(space):
    space.without(["buffer-views"], "gfx942", through_a_view(*VIEWS[0])).build()
    with pytest.raises(AssertionError, match="Mismatched elements"):
        assert_triples_the_last(rocdl_build.load_kernels(space.out, "k"), *VIEWS[0])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"amdgpu.fat_raw_buffer_cast %fat : {FAT} to {FAT}", "is given a fat raw buffer"),
        (f"memref.alloca(%t) : {FAT}", "cannot make a fat raw buffer"),
    ],
    ids=["cast twice", "allocated"],
)
def test_a_fat_raw_buffer_comes_from_one_cast(space, line, cause):
    body = f"""%fat = amdgpu.fat_raw_buffer_cast %from : memref<?xf32> to {FAT}
    %other = {line}
    %x = memref.load %other[%t] : {FAT}
    memref.store %x, %to[%t] : memref<?xf32>"""
    assert cause in space.without([], "gfx942", kernel(COPY, body)).build(status=1).err


def test_a_resource_may_cover_less_than_its_buffer_but_not_more(space):
    (kernels,) = simulated(space, fat_copy("validBytes(%bytes)"), "gfx942")
    out = np.full(16, -1, np.float32)
    kernels.launch("main", numbers(16), out, block=(4,))
    assert list(out) == [*numbers(10), *[0] * 6]
    with pytest.raises(rocdl_build.KernelFault, match=r"read outside .* 8 bytes at offset 32, and it has 36"):
        kernels.launch("main", numbers(9), out, block=(4,))


def test_only_rdna_can_turn_the_range_check_off(space):
    targets = {each.chip: each for each in simulated(space, raw_copy("boundsCheck = false"), "gfx942,gfx1100")}
    out = np.full(4, -1, np.float32)
    targets["gfx942"].launch("main", numbers(3), out, block=(4,))
    assert list(out) == [1, 2, 3, 0]
    with pytest.raises(rocdl_build.KernelFault, match="read outside"):
        targets["gfx1100"].launch("main", numbers(3), out, block=(4,))


def test_a_scalar_offset_is_modelled_where_chips_agree(space):
    (kernels,) = simulated(space, raw_copy(after="sgprOffset %two"), "gfx942")
    out = np.zeros(4, np.float32)
    kernels.launch("main", numbers(6), out, block=(4,))
    assert list(out) == [3, 4, 5, 6]
    with pytest.raises(
        rocdl_build.KernelFault, match="does not model an access that only its scalar offset takes past the end"
    ):
        kernels.launch("main", numbers(5), out, block=(4,))


ATOMICS = kernel(
    "%floats: memref<2x4xf32>, %integers: memref<3x4xi32>, %found: memref<64xi32>",
    INDEX
    + "\n".join(f"%c{n} = arith.constant {n} : i32" for n in (0, 1, 2, 8, 20))
    + """
    %column = arith.remui %i, %c8 : i32
    %v = arith.subi %i, %c20 : i32
    %f = arith.sitofp %v : i32 to f32
    amdgpu.raw_buffer_atomic_fadd %f -> %floats[%c1, %column] : f32 -> memref<2x4xf32>, i32, i32
    amdgpu.raw_buffer_atomic_OP %v -> %integers[%c2, %column] : i32 -> memref<3x4xi32>, i32, i32
    %old = amdgpu.raw_buffer_atomic_cmpswap %v, %c1 -> %found[%v] : i32 -> memref<64xi32>, i32""",
)


@pytest.mark.parametrize(("op", "expected"), [("smax", [36, 37, 38, 39]), ("umin", [4, 5, 6, 7])])
def test_atomics_past_the_end_are_dropped(space, op, expected):
    for kernels in loaded(space, ATOMICS.replace("OP", op), "gfx942,gfx1030,gfx1201"):
        floats, integers = np.zeros((2, 4), np.float32), np.full((3, 4), 30, np.int32)
        found = np.arange(64, dtype=np.int32) % 2
        kernels.launch("main", floats, integers, found, block=(64,))
        assert floats.tolist() == [[0] * 4, list(np.arange(-20, 44).reshape(8, 8).sum(axis=0)[:4])]
        assert integers.tolist() == [[30] * 4, [30] * 4, expected]
        assert list(found) == [n if n % 2 and n < 44 else n % 2 for n in range(64)]


def test_an_atomic_through_a_fat_pointer(space):
    body = f"""%fat = amdgpu.fat_raw_buffer_cast %data : memref<?xf32> to {FAT}
    %one = arith.constant 1.0 : f32
    %old = memref.atomic_rmw addf %one, %fat[%t] : (f32, {FAT}) -> f32"""
    for kernels in loaded(space, kernel("%data: memref<?xf32>", body), "gfx942,gfx1201"):
        data = numbers(5)
        kernels.launch("main", data[:3], grid=(2,), block=(64,))
        assert list(data) == [3, 4, 5, 4, 5]


@pytest.mark.parametrize(("chip", "width"), [("gfx942", 1), ("gfx950", 4)])
def test_a_wave_gathers_into_one_run_of_lds(space, chip, width):
    lds, row = f"memref<128x{width}xf32, #gpu.address_space<workgroup>>", f"vector<{width}xf32>"
    rows = f"memref<128x{width}xf32>"
    body = f"""%z = arith.constant 0 : index
    %mirrored = affine.apply affine_map<(t) -> (127 - t)>(%t)
    %start = affine.apply affine_map<(t) -> (t floordiv 64 * 64)>(%t)
    amdgpu.gather_to_lds %from[%mirrored, %z], %lds[%start, %z] : {row}, {rows}, {lds}
    gpu.barrier
    %x = vector.load %lds[%t, %z] : {lds}, {row}
    vector.store %x, %to[%t, %z] : {rows}, {row}"""
    source = kernel(f"%from: {rows}, %to: {rows}", body).replace(") kernel", f") workgroup(%lds: {lds}) kernel")
    (kernels,) = loaded(space, source, chip)
    data, out = numbers(128 * width).reshape(128, width), np.zeros((128, width), np.float32)
    kernels.launch("main", data, out, block=(128,))
    np.testing.assert_array_equal(out, data[::-1])
