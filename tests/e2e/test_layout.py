"""Where elements such as i1, i4 and i24 lie in memory: a slot each, or packed with `pack-sub-byte`."""

import ml_dtypes
import numpy as np
import pytest
from hosts import LDS, errors_of, function, launch
from running import loaded, simulated
from support import case, kernel

import rocdl_build

CHIPS = "gfx942,gfx1100"
PACKED = ("--set", "pack-sub-byte=true")
COUNT = 32
BITS = {"i1": 1, "i2": 2, "i3": 3, "i4": 4, "ui4": 4, "f4E2M1FN": 4, "f6E2M3FN": 6, "i12": 12, "i24": 24, "i48": 48}
both_layouts = pytest.mark.parametrize("options", [(), PACKED], ids=["slots", "packed"])


def codes_of(kind, seed=0):
    """Random bits for each element, in the unsigned integer that is its slot."""
    dtype = f"uint{max(1 << (BITS[kind] - 1).bit_length(), 8)}"
    return np.random.default_rng(seed).integers(0, 2 ** BITS[kind], COUNT).astype(dtype)


def in_memory(codes, kind, options):
    if not options or BITS[kind] >= 8:
        return codes.copy()
    bits = np.unpackbits(codes[:, None], axis=1, count=BITS[kind], bitorder="little")
    return np.packbits(bits, bitorder="little")


def module(functions, beside=""):
    """`functions` has each kernel's arguments, attributions and body, by its name."""
    kernels = "".join(
        f"gpu.func @{name}({arguments}) {attributions} kernel {{\n%t = gpu.thread_id x\n{body}\ngpu.return\n}}\n"
        for name, (arguments, attributions, body) in functions.items()
    )
    return f"gpu.module @kernels {{\n{kernels}{beside}}}\n"


def through_each_space(kind):
    """Scalars go to LDS, vectors from there to private memory, and scalars from that to the result, in reverse."""
    whole, row = f"memref<{COUNT}x{kind}>", f"vector<8x{kind}>"
    shared, own = f"memref<{COUNT}x{kind}, {LDS}>", f"memref<8x{kind}>"
    body = f"""%c0 = arith.constant 0 : index %c7 = arith.constant 7 : index %last = arith.constant {COUNT - 1} : index
    %x = memref.load %in[%t] : {whole}
    memref.store %x, %lds[%t] : {shared}
    gpu.barrier
    %within = arith.andi %t, %c7 : index %first = arith.subi %t, %within : index
    %row = vector.load %lds[%first] : {shared}, {row}
    %own = memref.alloca() : {own}
    vector.store %row, %own[%c0] : {own}, {row}
    %y = memref.load %own[%within] : {own}
    %to = arith.subi %last, %t : index
    memref.store %y, %out[%to] : {whole}"""
    return f"%in: {whole}, %out: {whole}", f"workgroup(%lds: {shared})", body


@both_layouts
def test_scalars_and_vectors_agree_in_each_space(space, options):
    for kernels in loaded(space, module({kind: through_each_space(kind) for kind in BITS}), CHIPS, *options):
        for kind in BITS:
            codes = codes_of(kind)
            out = in_memory(codes_of(kind, seed=1), kind, options)
            kernels.launch(kind, in_memory(codes, kind, options), out, grid=1, block=COUNT)
            np.testing.assert_array_equal(out, in_memory(codes[::-1], kind, options), err_msg=kind)


def test_packed_lds_takes_less_room(space):
    shared = f"memref<64xi4, {LDS}>"
    body = f"""%lds = memref.alloc() : {shared}
    memref.store %x, %lds[%t] : {shared}
    gpu.barrier
    %y = memref.load %lds[%at] : {shared}
    memref.store %y, %out[] : memref<i4>"""
    space.compile(kernel("%x: i4, %at: index, %out: memref<i4>", body), "gfx942", *PACKED)
    assert space.figures("gfx942")["lds"] == 32


MASK = "%mask = arith.constant dense<[true, false, true, true]> : vector<4xi1>\n"
MASK += "%by = arith.constant dense<[5, 0, 2, 9]> : vector<4xi32>\n%at = arith.constant 3 : index\n"
MASK += "%pad = arith.constant 1 : {e}\n%pads = vector.broadcast %pad : {e} to {v}\n"
# Each moves %in to %out. With it, the position that each changed one is read from, where None is the padding.
ACCESSES = {
    "plain": (
        "%v = vector.load %in[%at] : {m}, {v}\nvector.store %v, %out[%t] : {m}, {v}",
        {0: 3, 1: 4, 2: 5, 3: 6},
    ),
    "masked": (
        "%v = vector.maskedload %in[%t], %mask, %pads : {m}, vector<4xi1>, {v} into {v}\n"
        "vector.maskedstore %out[%at], %mask, %v : {m}, vector<4xi1>, {v}",
        {3: 0, 5: 2, 6: 3},
    ),
    "indexed": (
        "%v = vector.gather %in[%at][%by], %mask, %pads : {m}, vector<4xi32>, vector<4xi1>, {v} into {v}\n"
        "vector.scatter %out[%t][%by], %mask, %v : {m}, vector<4xi32>, vector<4xi1>, {v}",
        {5: 8, 2: 5, 9: 12},
    ),
    "compact": (
        "%v = vector.expandload %in[%at], %mask, %pads : {m}, vector<4xi1>, {v} into {v}\n"
        "vector.compressstore %out[%t], %mask, %v : {m}, vector<4xi1>, {v}",
        {0: 3, 1: 4, 2: 5},
    ),
    "transfer": (
        "%end = arith.constant 30 : index\n%v = vector.transfer_read %in[%end], %pad : {m}, {v}\n"
        "vector.transfer_write %v, %out[%at] : {v}, {m}",
        {3: 30, 4: 31, 5: None, 6: None},
    ),
    "views": (
        "%a = memref.subview %in[1][3][2] : {m} to memref<3x{e}, strided<[2], offset: 1>>\n"
        "%b = memref.subview %out[7][3][1] : {m} to memref<3x{e}, strided<[1], offset: 7>>\n"
        "memref.copy %a, %b : memref<3x{e}, strided<[2], offset: 1>> to memref<3x{e}, strided<[1], offset: 7>>",
        {7: 1, 8: 3, 9: 5},
    ),
}


def accessing(kind, text):
    types = {"e": kind, "v": f"vector<4x{kind}>", "m": f"memref<{COUNT}x{kind}>"}
    return "%in: {m}, %out: {m}".format(**types), "", (MASK + text).format(**types)


@pytest.mark.parametrize(("options", "kinds"), [((), ("i1", "i24")), (PACKED, ("i3", "i4"))], ids=["slots", "packed"])
def test_each_kind_of_access(space, options, kinds):
    functions = {f"{name}_{kind}": accessing(kind, text) for kind in kinds for name, (text, _) in ACCESSES.items()}
    for kernels in loaded(space, module(functions), CHIPS, *options):
        for name in functions:
            access, kind = name.split("_")
            codes, expected = codes_of(kind), codes_of(kind, seed=1)
            out = in_memory(expected, kind, options)
            for to, source in ACCESSES[access][1].items():
                expected[to] = 1 if source is None else codes[source]
            kernels.launch(name, in_memory(codes, kind, options), out, grid=1, block=1)
            np.testing.assert_array_equal(out, in_memory(expected, kind, options), err_msg=name)


def from_global(kind):
    whole, row = f"memref<{COUNT}x{kind}>", f"vector<{COUNT // 2}x{kind}>"
    body = f"""%table = memref.get_global @table_{kind} : {whole}
    %half = arith.constant {COUNT // 2} : index
    %upper = vector.load %table[%half] : {whole}, {row}
    %from_vector = vector.extract %upper[%t] : {kind} from {row}
    %scalar = memref.load %table[%t] : {whole}
    %there = arith.addi %t, %half : index
    memref.store %scalar, %out[%t] : {whole}
    memref.store %from_vector, %out[%there] : {whole}"""
    values = codes_of(kind).view(ml_dtypes.float4_e2m1fn).astype(float) if kind[0] == "f" else codes_of(kind)
    table = f'memref.global "private" constant @table_{kind} : {whole} = dense<{values.tolist()}>\n'
    return (f"%out: {whole}", "", body), table


@both_layouts
def test_globals(space, options):
    parts = {kind: from_global(kind) for kind in ("i1", "i3", "ui4", "f4E2M1FN", "i24")}
    source = module({kind: part for kind, (part, _) in parts.items()}, "".join(table for _, table in parts.values()))
    for kernels in loaded(space, source, CHIPS, *options):
        for kind in parts:
            out = in_memory(codes_of(kind, seed=1), kind, options)
            kernels.launch(kind, out, grid=1, block=COUNT // 2)
            np.testing.assert_array_equal(out, in_memory(codes_of(kind), kind, options), err_msg=kind)


@both_layouts
def test_atomics_leave_their_neighbours(space, options):
    body = """%c3 = arith.constant 3 : index %one = arith.constant 1 : i4
    %at = arith.remui %t, %c3 : index
    %old = memref.atomic_rmw addi %one, %counts[%at] : (i4, memref<4xi4>) -> i4"""
    for kernels in loaded(space, kernel("%counts: memref<4xi4>", body), CHIPS, *options):
        counts = np.array([0, 1, 2, 3], ml_dtypes.int4)
        kernels.launch("main", counts, grid=1, block=3 * 18)
        assert counts.tolist() == [2, 3, 4, 3]


NIBBLES = "memref<8xi4>"
DOUBLE = f"""%x = memref.load %device[%t] : {NIBBLES}
%y = arith.addi %x, %x : i4
memref.store %y, %device[%t] : {NIBBLES}"""
HOST = function(
    f"%data: {NIBBLES}, %filled: {NIBBLES}",
    f"""%device = gpu.alloc() : {NIBBLES}
    %copy = memref.alloc() : {NIBBLES}
    %v = vector.load %data[%c0] : {NIBBLES}, vector<8xi4>
    %reversed = vector.shuffle %v, %v [7, 6, 5, 4, 3, 2, 1, 0] : vector<8xi4>, vector<8xi4>
    vector.store %reversed, %copy[%c0] : {NIBBLES}, vector<8xi4>
    gpu.memcpy %device, %copy : {NIBBLES}, {NIBBLES}
    {launch(DOUBLE)}
    gpu.memcpy %data, %device : {NIBBLES}, {NIBBLES}
    %second = memref.load %data[%c1] : {NIBBLES}
    gpu.memset %filled, %second : {NIBBLES}, i4
    memref.dealloc %copy : {NIBBLES}
    gpu.dealloc %device : {NIBBLES}""",
)


@pytest.mark.parametrize(("chip", "options"), [("gfx942", ()), ("gfx1100", PACKED)], ids=["slots", "packed"])
def test_host_code_agrees_with_its_kernels(space, chip, options):
    for kernels in simulated(space, HOST, chip, *options):
        data, filled = np.array([7, -8, 5, 4, 3, 2, -1, 1], ml_dtypes.int4), np.zeros(8, ml_dtypes.int4)
        kernels.call("f", data, filled)
        assert data.tolist() == [2, -2, 4, 6, 4, 5, -8, 7]
        assert filled.tolist() == [-2] * 8


def test_packed_arrays_from_python(space):
    strided = "memref<?x?xi4, strided<[?, ?], offset: ?>>"
    functions = {
        name: (
            f"%data: {kind}",
            "",
            f"""%row = gpu.block_id x %x = memref.load %data[%row, %t] : {kind}
            %one = arith.constant 1 : i4 %y = arith.addi %x, %one : i4
            memref.store %y, %data[%row, %t] : {kind}""",
        )
        for name, kind in {"dense": "memref<2x?xi4>", "strided": strided}.items()
    }
    (kernels,) = simulated(space, module(functions), "gfx942", *PACKED)
    elements = np.array([[0, 1, 2], [-3, -1, 7]], ml_dtypes.int4)
    kernels.launch("dense", elements, grid=2, block=3)
    assert elements.tolist() == [[1, 2, 3], [-2, 0, -8]]
    kernels.launch("strided", elements[:, ::2], grid=2, block=2)
    assert elements.tolist() == [[2, 2, 4], [-1, 0, -7]]
    packed = np.array([[0x21, 0x4F], [0x65, 0x87]], np.uint8)
    kernels.launch("dense", packed, grid=2, block=3)
    assert packed.tolist() == [[0x32, 0x40], [0x76, 0x88]]
    with pytest.raises(rocdl_build.KernelFault, match="read outside argument 0"):
        kernels.launch("dense", packed, grid=2, block=5)
    with pytest.raises(rocdl_build.ConfigError, match="taken as packed"):
        kernels.launch("strided", packed, grid=2, block=3)


def test_what_cannot_be_packed(space):
    sources = {
        "straddling": kernel(
            "%m: memref<8xi3>, %x: i3", "%old = memref.atomic_rmw addi %x, %m[%t] : (i3, memref<8xi3>) -> i3"
        ),
        "buffer": kernel(
            "%m: memref<8xi4>, %x: i4, %i: i32", "amdgpu.raw_buffer_store %x -> %m[%i] : i4 -> memref<8xi4>, i32"
        ),
    }
    errors = errors_of(space, sources, more="[options]\npack-sub-byte = true")
    assert "memref.atomic_rmw" in errors["straddling"][0] and "can lie in two bytes" in errors["straddling"][1]
    assert "raw_buffer_store" in errors["buffer"][0] and "cannot address packed elements" in errors["buffer"][1]


def ones_read(kernels):
    out = np.zeros(8, np.int32)
    kernels.launch("main", out, grid=1, block=1)
    return out.tolist()


def test_a_vector_read_sees_scalar_stores(space):
    for kernels in loaded(space, case("i4-vector-read"), CHIPS):
        assert ones_read(kernels) == [1] * 8


def test_without_element_slots(space):
    space.without(["element-slots"], "gfx942", case("i4-vector-read")).build()
    assert 0 in ones_read(rocdl_build.load_kernels(space.out, "k"))
