"""Buffer resources, loads to LDS, and transposing loads."""

import numpy as np
import pytest
from ops.rows._cases import DTYPES
from ops.table import Row

import rocdl_build

FAT, GLOBAL = "#amdgpu.address_space<fat_raw_buffer>", "#gpu.address_space<global>"
LDS = "#gpu.address_space<workgroup>"
INDEX = "%i = arith.index_cast %t : index to i32\n"
COPY = "%from: memref<?xf32>, %to: memref<?xf32>"


def numbers(count):
    return np.arange(1, count + 1, dtype=np.float32)


def check_range(launch):
    out = np.full(64, -1, np.float32)
    launch(numbers(64)[:10], out[:21], block=64)
    assert list(out) == [*numbers(10), *[0] * 11, *[-1] * 43]


def check_offsets(launch):
    out = np.zeros((8, 3), np.float32)
    launch(numbers(80).reshape(8, 10), out, block=8)
    np.testing.assert_array_equal(out, numbers(80).reshape(8, 10)[:, [6, 1, 4]])


OFFSETS = f"""{INDEX}%two = arith.constant 2 : i32
%three = arith.constant 3 : i32
%z = arith.constant 0 : i32
%a = amdgpu.raw_buffer_load {{indexOffset = 4 : i32}} %from[%i, %two] : memref<8x10xf32>, i32, i32 -> f32
%b = amdgpu.raw_buffer_load {{indexOffset = -1 : i32}} %from[%i, %two] : memref<8x10xf32>, i32, i32 -> f32
%c = amdgpu.raw_buffer_load {{boundsCheck = false}} %from[%i, %two] sgprOffset %two : memref<8x10xf32>, i32, i32 -> f32
%v = vector.from_elements %a, %b, %c : vector<3xf32>
amdgpu.raw_buffer_store {{indexOffset = -3 : i32}} %v -> %to[%i, %three] : vector<3xf32> -> memref<8x3xf32>, i32, i32"""
WIDTHS = {"i8": 1, "f8E5M2": 2, "bf16": 6, "f64": 2, "f16": 8}


def copy_of(element, length):
    kind, memref = f"vector<{length}x{element}>", f"memref<2x8x{length}x{element}>, i32, i32, i32"
    return f"""%{element} = amdgpu.raw_buffer_load %{element}s[%z, %i, %z] : {memref} -> {kind}
    amdgpu.raw_buffer_store %{element} -> %{element}s[%one, %i, %z] : {kind} -> {memref}\n"""


def check_widths(launch):
    arrays = [np.zeros((2, 8, length), DTYPES[element]) for element, length in WIDTHS.items()]
    for array in arrays:
        array[0] = np.arange(array[0].size).reshape(8, -1) % 7
    launch(*arrays, block=8)
    assert all(array[1].any() and (array[0] == array[1]).all() for array in arrays)


ATOMICS = [
    ("fadd", "f32", 1, np.add),
    ("fadd", "f16", 2, np.add),
    ("fadd", "bf16", 2, np.add),
    ("fmax", "f32", 1, np.maximum),
    ("fmax", "f64", 1, np.maximum),
    ("smax", "i32", 1, np.maximum),
    ("umin", "i32", 1, lambda a, b: np.minimum(a % 2**32, b % 2**32).astype(np.int32)),
]


def atomics():
    """Threads below 48 run each twice, on one of four places, of which the last is past the end."""
    arguments, lines = [], []
    for n, (name, element, length, _) in enumerate(ATOMICS):
        kind, memref = f"vector<2x{element}>" if length > 1 else element, f"memref<3x{length}x{element}>"
        arguments.append(f"%in{n}: memref<64x{kind}>, %m{n}: {memref}, %old{n}: memref<64x{kind}>")
        lines += [
            f"%x{n} = memref.load %in{n}[%t] : memref<64x{kind}>",
            f"%r{n} = amdgpu.raw_buffer_atomic_{name} %x{n} -> %m{n}[%row, %z] : {kind} -> {memref}, i32, i32",
            f"memref.store %r{n}, %old{n}[%t] : memref<64x{kind}>",
        ]
    constants = "".join(f"%c{n} = arith.constant {n} : i32\n" for n in (1, 2, 4, 48))
    head = f"""{INDEX}{constants}%z = arith.constant 0 : i32
    %row = arith.remui %i, %c4 : i32
    %runs = arith.cmpi ult, %i, %c48 : i32
    scf.for %trip = %z to %c2 step %c1 : i32 {{
    scf.if %runs {{"""
    return ", ".join(arguments), "\n".join([head, *lines, "}}"])


def check_atomics(launch):
    given = np.random.default_rng(0).integers(-3, 4, (64, 2))
    arrays = [
        [each.astype(DTYPES[element]) for each in (given[:, :length], np.ones((4, length)), np.zeros((64, length)))]
        for _, element, length, _ in ATOMICS
    ]
    launch(*(each for x, m, old in arrays for each in (x.squeeze(), m[:3], old.squeeze())), block=64)
    for (name, _, length, combine), (_, memory, _) in zip(ATOMICS, arrays, strict=True):
        expected = np.ones((4, length), int)
        for thread in [thread for thread in range(48) if thread % 4 < 3] * 2:
            expected[thread % 4] = combine(expected[thread % 4].astype(int), given[thread, :length])
        np.testing.assert_array_equal(memory.astype(float), expected, name)
    launch(*(each for x, m, old in arrays for each in (x.squeeze(), m[:3], old.squeeze())), block=1)
    for (name, _, length, combine), (_, memory, old) in zip(ATOMICS, arrays, strict=True):
        np.testing.assert_array_equal(combine(old[0].astype(int), given[0, :length]), memory[0].astype(int), name)


def check_swap(launch):
    data, found = np.arange(8.0) % 2, np.full(8, -1.0)
    launch(data[:6], found, block=8)
    assert (list(data), list(found)) == ([0, 7, 0, 7, 0, 7, 0, 1], [0, 1, 0, 1, 0, 1, 0, 0])


VIEW = "memref<8xf32, strided<[1], offset: ?>"
VIEWS = f"""%view = memref.subview %from[%start] [8] [1] : memref<?xf32> to {VIEW}>
%bytes = arith.constant 0x100000004 : i64
%stride = arith.constant 64 : i14
%kept = amdgpu.fat_raw_buffer_cast %view : {VIEW}> to {VIEW}, {FAT}>
%reset = amdgpu.fat_raw_buffer_cast %view cacheSwizzleStride(%stride) resetOffset : {VIEW}> to memref<8xf32, {FAT}>
%short = amdgpu.fat_raw_buffer_cast %view validBytes(%valid) resetOffset : {VIEW}> to memref<8xf32, {FAT}>
%long = amdgpu.fat_raw_buffer_cast %view validBytes(%bytes) resetOffset : {VIEW}> to memref<8xf32, {FAT}>
%a = memref.load %kept[%t] : {VIEW}, {FAT}>
%b = memref.load %reset[%t] : memref<8xf32, {FAT}>
%c = memref.load %short[%t] : memref<8xf32, {FAT}>
%d = memref.load %long[%t] : memref<8xf32, {FAT}>
%v = vector.from_elements %a, %b, %c, %d : vector<4xf32>
memref.store %v, %to[%t] : memref<10xvector<4xf32>>"""


def check_views(launch):
    out = np.full((10, 4), -1, np.float32)
    launch(numbers(40), out, 20, 12, block=10)
    view = numbers(40)[20:30]
    np.testing.assert_array_equal(out.T, [view * (np.arange(10) < count) for count in (8, 8, 3, 10)])


def check_flags(launch):
    flags, out = np.arange(8) % 3 == 0, np.zeros(8, bool)
    launch(flags, out, block=8)
    np.testing.assert_array_equal(out, flags)


HUGE = "memref<5x16384x16384xf32"
GROWN = f"""%big = memref.reinterpret_cast %data to offset: [0], sizes: [%size], strides: [1] : memref<4xf32> to memref<?xf32>
%fat = amdgpu.fat_raw_buffer_cast %big : memref<?xf32> to memref<?xf32, {FAT}>
%x = arith.constant 7.0 : f32
memref.store %x, %fat[%t] : memref<?xf32, {FAT}>"""


def check_trap(launch):
    data = np.zeros(4, np.float32)
    launch(data, 2**30 - 1, block=4)
    assert list(data) == [7] * 4
    with pytest.raises(rocdl_build.KernelFault, match="too large for a buffer resource"):
        launch(data, 2**30 + 1, block=4)


FAT_DOUBLES = f"memref<8xf64, {FAT}>"
TO_FAT = f"%fat = amdgpu.fat_raw_buffer_cast %data : memref<8xf64> to {FAT_DOUBLES}\n"
EXCHANGE = f"""{TO_FAT}memref.prefetch %fat[%t], read, locality<3>, data : {FAT_DOUBLES}
%new = memref.load %other[%t] : memref<8xf64>
%old = memref.atomic_rmw assign %new, %fat[%t] : (f64, {FAT_DOUBLES}) -> f64
memref.store %old, %other[%t] : memref<8xf64>"""


def check_exchange(launch):
    data, other = np.arange(8) / 3, -np.arange(8) / 7
    launch(data, other, block=8)
    np.testing.assert_array_equal([data, other], [-np.arange(8) / 7, np.arange(8) / 3])


def cast_of_own(form, allocation, kind):
    body = f"""%own = {allocation}() : {kind}
    %fat = amdgpu.fat_raw_buffer_cast %own : {kind} to {FAT_DOUBLES}
    memref.store %x, %fat[%t] : {FAT_DOUBLES}"""
    return Row("amdgpu.fat_raw_buffer_cast", form, "%x: f64", body, on="", refusal="reaches only global memory")


def gather(length, prefix=""):
    """Each wave fills its run of LDS, with the rows in reverse. A lane's part is padded to 4 or 16 bytes."""
    width = 4 if length <= 4 else 16
    lds, rows, row = f"memref<128x{width}xi8, {LDS}>", "memref<128x16xi8>", f"vector<{length}xi8>"
    wait = "rocdl.asyncmark\nrocdl.wait.asyncmark 0" if prefix else ""
    body = f"""%z = arith.constant 0 : index
    %lds = memref.alloc() : {lds}
    %lane = gpu.lane_id
    %start = arith.subi %t, %lane : index
    %mirrored = affine.apply affine_map<(t) -> (127 - t)>(%t)
    amdgpu.gather_to_lds {prefix} %from[%mirrored, %z], %lds[%start, %z] : {row}, {rows}, {lds}
    {wait}
    gpu.barrier
    %x = vector.load %lds[%t, %z] : {lds}, {row}
    vector.store %x, %to[%t, %z] : {rows}, {row}"""

    def check(launch):
        data, out = np.random.default_rng(0).integers(1, 99, (128, 16), np.int8), np.zeros((128, 16), np.int8)
        launch(data, out, block=128)
        np.testing.assert_array_equal(out[:, :length], data[::-1, :length])

    on = "cdna4" if length > 4 else "gcn5 cdna* rdna[12]*"
    form = f"{length} bytes {prefix}".strip()
    return Row("amdgpu.gather_to_lds", form, f"%from: {rows}, %to: {rows}", body, check, on, "is only on gfx9")


ROW, TILE = "vector<4xf32>", f"memref<32x4xf32, {LDS}>"
ASYNC = f"""%z = arith.constant 0 : index
%lds = memref.alloc() : {TILE}
%zeros = arith.constant dense<0.0> : {ROW}
vector.store %zeros, %lds[%t, %z] : {TILE}, {ROW}
gpu.barrier
%mirrored = affine.apply affine_map<(t) -> (31 - t)>(%t)
%takes = memref.load %mask[%t] : memref<32xi1>
amdgpu.global_load_async_to_lds %from[%t, %z], %lds[%mirrored, %z], %takes : {ROW}, memref<32x4xf32, {GLOBAL}>, {TILE}
rocdl.s.wait.asynccnt 0
gpu.barrier
%x = vector.load %lds[%t, %z] : {TILE}, {ROW}
vector.store %x, %to[%t, %z] : memref<32x4xf32>, {ROW}"""


def check_async(launch):
    data, mask, out = numbers(128).reshape(32, 4), np.arange(32) % 3 > 0, np.ones((32, 4), np.float32)
    launch(data, mask, out, block=32)
    np.testing.assert_array_equal(out, (data * mask[:, None])[::-1])


def transposing(op, kind, on, instruction):
    space = GLOBAL if "global" in op else LDS
    source = f"memref<64x16xi8, {space}>"
    arguments = f"%out: memref<64x{kind}>" + (f", %from: {source}" if space == GLOBAL else "")
    body = f"""%z = arith.constant 0 : index
    {"" if space == GLOBAL else f"%from = memref.alloc() : {source}"}
    %x = {op} %from[%t, %z] : {source} -> {kind}
    memref.store %x, %out[%t] : memref<64x{kind}>"""
    return Row(op, kind, arguments, body, on=on, refusal="is only on gfx", instruction=instruction)


def tensor_dma(base, kind, descriptor, indices=""):
    tile, matrix = f"memref<8x8xi32, {LDS}>", f"memref<8x8xi32, {GLOBAL}>"
    shape = "globalSize [8, 8] globalStride [8, 1] sharedSize [8, 8]"
    body = f"""%z = arith.constant 0 : index
    %rows = arith.constant dense<[3, 1]> : vector<2xi32>
    %lds = memref.alloc() : {tile}
    %base = {base} %data[%z, %z], %lds[%z, %z] : {matrix}, {tile} -> {kind}
    %tensor = {descriptor} %base{indices and "[%rows]"} {shape} : {kind}{indices} -> !amdgpu.tdm_descriptor
    amdgpu.tensor_load_to_lds %tensor : !amdgpu.tdm_descriptor
    amdgpu.memory_counter_wait tensor(0)
    amdgpu.tensor_store_from_lds %tensor : !amdgpu.tdm_descriptor"""
    return Row(
        f"{base} {descriptor} amdgpu.tensor_load_to_lds amdgpu.tensor_store_from_lds",
        "chosen rows" if indices else "a tile",
        f"%data: {matrix}",
        body,
        on="gfx12.5",
        refusal="is only on gfx1250 and gfx1251",
        instruction="(?s)tensor_load_to_lds.*s_wait_tensorcnt.*tensor_store_from_lds",
    )


ACCESSES, CAST = "amdgpu.raw_buffer_load amdgpu.raw_buffer_store", "amdgpu.fat_raw_buffer_cast"
RESOURCE = {"on": "* !gfx13", "refusal": "MLIR and LLVM disagree"}
RAW = {"on": "* !gcn3 !gfx13", "refusal": "is only on gfx900 to gfx1251|MLIR and LLVM disagree"}
ROWS = [
    Row(
        ACCESSES,
        "past the end",
        COPY,
        f"""{INDEX}%x = amdgpu.raw_buffer_load %from[%i] : memref<?xf32>, i32 -> f32
        amdgpu.raw_buffer_store %x -> %to[%i] : f32 -> memref<?xf32>, i32""",
        check_range,
        **RAW,
    ),
    Row(
        ACCESSES,
        "indexOffset, sgprOffset",
        "%from: memref<8x10xf32>, %to: memref<8x3xf32>",
        OFFSETS,
        check_offsets,
        **RAW,
    ),
    Row(
        ACCESSES,
        "1, 2, 4, 8, 12 or 16 bytes",
        ", ".join(f"%{element}s: memref<2x8x{length}x{element}>" for element, length in WIDTHS.items()),
        f"{INDEX}%z = arith.constant 0 : i32\n%one = arith.constant 1 : i32\n"
        + "".join(copy_of(*each) for each in WIDTHS.items()),
        check_widths,
        **RAW,
    ),
    Row(
        ACCESSES,
        "other widths",
        "%data: memref<9xi8>, %v: vector<3xi8>",
        f"{INDEX}amdgpu.raw_buffer_store %v -> %data[%i] : vector<3xi8> -> memref<9xi8>, i32",
        on="",
        refusal="on the result of amdgpu.fat_raw_buffer_cast|disagree",
    ),
    Row(
        ACCESSES,
        "i1",
        "%from: memref<8xi1>, %to: memref<8xi1>",
        f"""{INDEX}%x = amdgpu.raw_buffer_load %from[%i] : memref<8xi1>, i32 -> i1
        amdgpu.raw_buffer_store %x -> %to[%i] : i1 -> memref<8xi1>, i32""",
        check_flags,
        **RAW,
    ),
    Row(
        ACCESSES,
        "a memref of 32-bit indices",
        "%data: memref<9xindex>",
        f"{INDEX}amdgpu.raw_buffer_store %t -> %data[%i] : index -> memref<9xindex>, i32",
        on="",
        refusal="on the result of amdgpu.fat_raw_buffer_cast|disagree",
        options={"index-bitwidth": 32},
    ),
    Row(
        ACCESSES,
        "a static size over 4 GiB",
        f"%data: {HUGE}>, %x: f32",
        f"{INDEX}amdgpu.raw_buffer_store %x -> %data[%i, %i, %i] : f32 -> {HUGE}>, i32, i32, i32",
        on="",
        refusal="spans 5368709120 bytes",
    ),
    Row(
        " ".join(f"amdgpu.raw_buffer_atomic_{name}" for name in ("fadd", "fmax", "smax", "umin")),
        "every type",
        *atomics(),
        check_atomics,
        **RAW,
    ),
    Row(
        "amdgpu.raw_buffer_atomic_cmpswap",
        "32 or 64 bits",
        "%data: memref<?xf64>, %found: memref<8xf64>",
        f"""{INDEX}%one = arith.constant 1.0 : f64
        %seven = arith.constant 7.0 : f64
        %old = amdgpu.raw_buffer_atomic_cmpswap %seven, %one -> %data[%i] : f64 -> memref<?xf64>, i32
        memref.store %old, %found[%t] : memref<8xf64>""",
        check_swap,
        **RAW,
    ),
    Row(
        "amdgpu.raw_buffer_atomic_cmpswap",
        "other widths",
        "%data: memref<8xi16>, %x: i16",
        f"{INDEX}%old = amdgpu.raw_buffer_atomic_cmpswap %x, %x -> %data[%i] : i16 -> memref<8xi16>, i32",
        on="",
        refusal="is only on gfx900|disagree|swap an i32 or an i64",
    ),
    Row(
        CAST,
        "past the end",
        COPY,
        f"""%source = {CAST} %from : memref<?xf32> to memref<?xf32, {FAT}>
        %target = {CAST} %to : memref<?xf32> to memref<?xf32, {FAT}>
        %at = affine.apply affine_map<(t) -> (4 * t)>(%t)
        %x = vector.load %source[%at] : memref<?xf32, {FAT}>, vector<4xf32>
        vector.store %x, %target[%at] : memref<?xf32, {FAT}>, vector<4xf32>""",
        check_range,
        **RESOURCE,
    ),
    Row(
        CAST,
        "a view; resetOffset, validBytes, cacheSwizzleStride",
        "%from: memref<?xf32>, %to: memref<10xvector<4xf32>>, %start: index, %valid: i64",
        VIEWS,
        check_views,
        **RESOURCE,
    ),
    Row(
        CAST,
        "i1",
        "%from: memref<8xi1>, %to: memref<8xi1>",
        f"""%fat = {CAST} %from : memref<8xi1> to memref<8xi1, {FAT}>
        %x = memref.load %fat[%t] : memref<8xi1, {FAT}>
        memref.store %x, %to[%t] : memref<8xi1>""",
        check_flags,
        **RESOURCE,
    ),
    Row(CAST, "a dynamic size over 4 GiB traps", "%data: memref<4xf32>, %size: index", GROWN, check_trap, **RESOURCE),
    Row(
        CAST,
        "a static size over 4 GiB",
        f"%data: {HUGE}>, %x: f32",
        f"%fat = {CAST} %data : {HUGE}> to {HUGE}, {FAT}>\nmemref.store %x, %fat[%t, %t, %t] : {HUGE}, {FAT}>",
        on="",
        refusal="spans 5368709120 bytes",
    ),
    Row(
        CAST,
        "prefetch, a swap of f64",
        "%data: memref<8xf64>, %other: memref<8xf64>",
        EXCHANGE,
        check_exchange,
        **RESOURCE,
    ),
    cast_of_own("of LDS", "memref.alloc", f"memref<8xf64, {LDS}>"),
    cast_of_own("of private memory", "memref.alloca", "memref<8xf64>"),
    Row(
        "memref.memory_space_cast",
        "to or from a fat raw buffer",
        "%data: memref<8xf64>, %x: f64",
        f"""%fat = memref.memory_space_cast %data : memref<8xf64> to {FAT_DOUBLES}
        %old = memref.atomic_rmw addf %x, %fat[%t] : (f64, {FAT_DOUBLES}) -> f64""",
        on="",
        refusal="cannot make or undo a fat raw buffer",
    ),
    Row(
        "memref.extract_aligned_pointer_as_index",
        "of a fat raw buffer",
        "%data: memref<8xf64>, %out: memref<8xindex>",
        f"""{TO_FAT}%address = memref.extract_aligned_pointer_as_index %fat : {FAT_DOUBLES} -> index
        memref.store %address, %out[%t] : memref<8xindex>""",
        on="",
        refusal="finds no address",
    ),
    *(gather(length) for length in (2, 12, 16)),
    gather(4, "async"),
    Row(
        "amdgpu.global_load_async_to_lds",
        "with a mask",
        f"%from: memref<32x4xf32, {GLOBAL}>, %mask: memref<32xi1>, %to: memref<32x4xf32>",
        ASYNC,
        check_async,
        on="gfx12.5 gfx13",
        refusal="is only on gfx1250 to gfx1310",
    ),
    transposing("amdgpu.transpose_load", "vector<4xf16>", "cdna4", "ds_read_b64_tr_b16"),
    transposing("amdgpu.transpose_load", "vector<8xf16>", "gfx12.5 gfx13", "ds_load_tr16_b128"),
    transposing("amdgpu.transpose_load", "vector<8xi8>", "cdna4 gfx12.5 gfx13", "ds_read_b64_tr_b8|ds_load_tr8_b64"),
    transposing("amdgpu.transpose_load", "vector<16xi4>", "cdna4 gfx12.5", "ds_read_b64_tr_b4|ds_load_tr4_b64"),
    transposing("amdgpu.global_transpose_load", "vector<8xf16>", "rdna4 gfx12.5 gfx13", "global_load_tr(16)?_b128"),
    transposing("amdgpu.global_transpose_load", "vector<16xi4>", "gfx12.5", "global_load_tr4_b64"),
    Row(
        "amdgpu.global_prefetch",
        "any hint",
        f"%data: memref<64xf32, {GLOBAL}>, %at: i64",
        f"amdgpu.global_prefetch %data[%at] RT SE speculative : memref<64xf32, {GLOBAL}>",
        on="gfx12.5",
        refusal="is only on gfx1250 and gfx1251",
        instruction="global_prefetch_b8",
    ),
    tensor_dma("amdgpu.make_dma_base", "!amdgpu.tdm_base<i32>", "amdgpu.make_dma_descriptor"),
    tensor_dma(
        "amdgpu.make_gather_dma_base",
        "!amdgpu.tdm_gather_base<i32, i32>",
        "amdgpu.make_gather_dma_descriptor",
        ", vector<2xi32>",
    ),
]
