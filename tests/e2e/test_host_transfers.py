"""gpu.memcpy and gpu.memset, and what else host code needs to link and run."""

import itertools
import subprocess

import ml_dtypes
import numpy as np
import pytest
from hosts import IDLE_KERNEL, function, launch
from running import simulated
from support import ROOT, output_of, tool

import rocdl_build

# Each with its dtype and a value whose bytes differ.
ELEMENTS = {
    "i1": (np.bool_, True),
    "i8": (np.int8, -3),
    "f8E4M3FN": (ml_dtypes.float8_e4m3fn, 1.5),
    "bf16": (ml_dtypes.bfloat16, -2.5),
    "i16": (np.int16, 0x1234),
    "i24": (np.int32, 0x123456),
    "f32": (np.float32, 0.1),
    "f64": (np.float64, 0.1),
    "index": (np.int64, 0x0102030405060708),
    "complex<f64>": (np.complex128, 0.1 - 2j),
    "vector<2x2xi16>": (np.int16, np.array([[1, 2], [3, 4]], np.int16)),
}
# Each takes a 3 x 4 x 5 view of a larger array.
VIEWS = {
    "whole": lambda array: array.reshape(-1, *array.shape[3:])[7:67].reshape(3, 4, 5, *array.shape[3:]),
    "planes": lambda array: array.reshape(-1, 4, 5, *array.shape[3:])[1:7:2],
    "rows": lambda array: array[1:4, 2:6, 3:8],
    "elements": lambda array: array[5:2:-1, ::2, ::-2],
    "transposed": lambda array: array[:5, :4, :3].swapaxes(0, 2),
}


# A destination's view, and its source's.
PAIRS = [
    *zip(VIEWS.values(), map(VIEWS.get, ("whole", "transposed", "elements", "planes", "rows")), strict=True),
    (lambda array: array[:2, :0, :3],) * 2,
]


def transfers(number, element):
    """A function that copies to one view and sets another, and the arguments and calls that use it for each pair."""
    kind = f"memref<?x?x?x{element}, strided<[?, ?, ?], offset: ?>>"
    body = f"gpu.memcpy %to, %from : {kind}, {kind}\n"
    if "vector" not in element:  # MLIR has no memset of vectors
        body += f"gpu.memset %set, %value : {kind}, {element}"
    helper = function(f"%to: {kind}, %from: {kind}, %set: {kind}, %value: {element}", body, f"transfer{number}")
    triples = [[f"%{role}{number}_{pair}" for role in ("to", "from", "set")] for pair in range(len(PAIRS))]
    arguments = [*(f"{name}: {kind}" for triple in triples for name in triple), f"%value{number}: {element}"]
    types = f"({kind}, {kind}, {kind}, {element}) -> ()"
    calls = [f"call @transfer{number}({', '.join(triple)}, %value{number}) : {types}" for triple in triples]
    return helper, ", ".join(arguments), "\n".join(calls)


def test_any_element_in_any_layout(space):
    helpers, parameters, calls = zip(*map(transfers, itertools.count(), ELEMENTS), strict=True)
    source = "".join(helpers) + function(", ".join(parameters), "\n".join(calls)) + IDLE_KERNEL
    (kernels,) = simulated(space, source, "gfx942")
    random, arguments, results = np.random.default_rng(0), [], {}
    for element, (dtype, value) in ELEMENTS.items():
        shape = (len(PAIRS), 3, 6, 8, 10, *np.shape(value))
        arrays = random.integers(0, 2 if dtype == np.bool_ else 100, shape).astype(dtype)
        expected = arrays.copy()
        for pair, (view, other) in enumerate(PAIRS):
            arguments += [view(arrays[pair, 0]), other(arrays[pair, 1]), view(arrays[pair, 2])]
            view(expected[pair, 0])[...] = other(expected[pair, 1])
            if np.isscalar(value):
                view(expected[pair, 2])[...] = value
        arguments.append(value)
        results[element] = arrays, expected
    kernels.call("f", *arguments)
    for element, (arrays, expected) in results.items():
        np.testing.assert_array_equal(arrays, expected, err_msg=element)


PART = "memref<?xi32, strided<[1], offset: ?>>"
INTO_PART = function(
    "%all: memref<?xi32>, %part: memref<?xi32>, %at: index",
    f"""%view = memref.subview %all[%at][%c2][1] : memref<?xi32> to {PART}
    gpu.memcpy %view, %part : {PART}, memref<?xi32>""",
)


def test_without_host_transfers(space):
    for dropped, expected in (([], [0, 0, 0, 1, 2]), (["host-transfers"], [1, 2, 0, 0, 0])):
        space.without(dropped, "gfx942", INTO_PART + IDLE_KERNEL).build()
        data = np.zeros(5, np.int32)
        rocdl_build.load_kernels(space.out, "k").call("f", data, np.array([1, 2], np.int32), 3)
        assert data.tolist() == expected


def in_space(name, memory_space):
    kind, row = f"memref<2x4xi64, {memory_space}>", f"memref<4xi64, strided<[1], offset: 4>, {memory_space}>"
    add = f"""%x = memref.load %row[%t] : {row} %i = arith.index_cast %t : index to i64
    %y = arith.addi %x, %i : i64 memref.store %y, %row[%t] : {row}"""
    body = f"""%device = gpu.alloc() : {kind}
    gpu.memset %device, %value : {kind}, i64
    %row = memref.subview %device[1, 0][1, 4][1, 1] : {kind} to {row}
    {launch(add)}
    gpu.memcpy %out, %row : memref<4xi64>, {row}
    gpu.dealloc %device : {kind}"""
    return function("%out: memref<4xi64>, %value: i64", body, name)


SPACES = {"named": "#gpu.address_space<global>", "numbered": "1"}


def test_device_memory_in_the_global_space(space):
    source = "".join(in_space(*each) for each in SPACES.items())
    for kernels, name in zip(simulated(space, source, "gfx942,gfx1100"), SPACES, strict=True):
        out = np.zeros(4, np.int64)
        kernels.call(name, out, 2**40)
        np.testing.assert_array_equal(out, 2**40 + np.arange(4))


@pytest.mark.parametrize(("name", "error"), [("named", "conversion of memref memory space"), ("numbered", "mismatch")])
def test_without_host_memory_spaces(space, name, error):
    assert error in space.without(["host-memory-spaces"], "gfx942", in_space("f", SPACES[name])).build(status=1).err


def test_a_host_object_can_call_printf_and_copies_a_contiguous_view_at_once(space):
    source = """llvm.func @printf(!llvm.ptr, ...) -> i32
    llvm.mlir.global internal constant @format("%d\\0A\\00")
    func.func @show(%x: i32) {
      %format = llvm.mlir.addressof @format : !llvm.ptr
      %count = llvm.call @printf(%format, %x) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr, i32) -> i32
      return
    }"""
    space.compile(source + INTO_PART + IDLE_KERNEL, "gfx942", "--emit", "host")
    main = """void show(int), f(int *, int *, long, long, long, int *, int *, long, long, long, long);
    void print_arguments(void **given) {}
    int main(void) { int all[5] = {0}, part[] = {1, 2}; f(all, all, 0, 5, 1, part, part, 0, 2, 1, 3); show(all[4]); }"""
    subprocess.run(
        [tool("cc"), space.write("main.c", main), "build/k/host.o", ROOT / "tests/runtime/recording.c"], check=True
    )
    assert output_of("./a.out").splitlines() == ["load", "copy 8", "wait", "2", "unload"]


PRINTS = [
    ("dense<[true, false]> : vector<2xi1>", "( 1, 0 )"),
    ("dense<[-3, 7]> : vector<2xi4>", "( -3, 7 )"),
    ("dense<[[[1, -2]], [[3, 4]]]> : vector<2x1x2xi8>", "( ( ( 1, -2 ) ), ( ( 3, 4 ) ) )"),
    ("dense<[4294967296, 1]> : vector<2xindex>", "( 4294967296, 1 )"),
    ("dense<[0.5, -2.0]> : vector<2xf16>", "( 0.5, -2 )"),
    ("dense<2.5> : vector<f64>", "( 2.5 )"),
    ("-5 : i24", "-5"),
]


def test_vector_print_on_the_host(space):
    lines = [
        f"%v{number} = arith.constant {value}\nvector.print %v{number} : {value.partition(' : ')[2]}"
        for number, (value, _) in enumerate(PRINTS)
    ]
    space.write("p.mlir", function("", "\n".join(lines), "main") + IDLE_KERNEL)
    assert space.run("run", "p.mlir", "--chip", "gfx942").out.splitlines() == [text for _, text in PRINTS]
