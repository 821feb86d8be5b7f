"""With `vector-to-mma`, a vector.contract goes to the matrix cores, or stays with a warning. Either way it is right."""

import re

import numpy as np
from ops.rows._mma import ZERO, numbers
from running import loaded
from support import disassembly

import rocdl_build

OPTION = ("--set", "vector-to-mma=true")
INSIDE = "in_bounds = [true, true]"
TURNED = f"{INSIDE}, permutation_map = affine_map<(i, j) -> (j, i)>"


def read(name, buffer, element, shape="16x16", at="%z, %z", attributes=INSIDE, mask=""):
    types = f"memref<32x32x{element}>, vector<{shape}x{element}>"
    text = f"{name}_pad = ub.poison : {element}\n" if attributes else f"{name}_pad = arith.constant 0.0 : {element}\n"
    return text + f"{name} = vector.transfer_read {buffer}[{at}], {name}_pad{mask} {{{attributes}}} : {types}\n"


def write(name, element="f32", shape="16x16", at="%z, %z", attributes=INSIDE, mask=""):
    types = f"vector<{shape}x{element}>, memref<32x32x{element}>"
    return f"vector.transfer_write {name}, %out[{at}]{mask} {{{attributes}}} : {types}\n"


def contract(operands, inputs="f16", sums="f32", maps="mk kn mn", shapes="16x16 16x16 16x16"):
    spelt = ", ".join(f"affine_map<(m, n, k) -> ({', '.join(each)})>" for each in maps.split())
    left, right, result = shapes.split()
    attributes = f'indexing_maps = [{spelt}], iterator_types = ["parallel", "parallel", "reduction"]'
    types = f"vector<{left}x{inputs}>, vector<{right}x{inputs}> into vector<{result}x{sums}>"
    return f"vector.contract {{{attributes}}} {operands} : {types}"


def function(name, body, inputs="f16", sums="f32", attributes=""):
    arguments = f"%left: memref<32x32x{inputs}>, %right: memref<32x32x{inputs}>, %out: memref<32x32x{sums}>"
    start = f"%t = gpu.thread_id x\n{ZERO}%c16 = arith.constant 16 : index\n%c32 = arith.constant 32 : index\n"
    return f"gpu.func @{name}({arguments}) kernel attributes {{{attributes}}} {{\n{start}{body}gpu.return\n}}\n"


def check(kernels, name, corner, inputs="f16", sums="f32", block=64):
    """`corner` gives the first rows and columns of the result, and the rest must stay."""
    arrays = [numbers((32, 32), element, seed) for seed, element in enumerate((inputs, inputs, sums))]
    a, b, expected = (array.astype("f8") for array in arrays)
    part = corner(a, b, expected.copy())
    expected[: len(part), : len(part[0])] = part
    kernels.launch(name, *arrays, block=block)
    np.testing.assert_array_equal(arrays[2].astype("f8"), expected, name)


SUMS = "vector<16x16xf32>"
LOOP = f"""%zero = arith.constant dense<0.0> : {SUMS}
%sum = scf.for %k = %z to %c32 step %c16 iter_args(%c = %zero) -> ({SUMS}) {{
  {read("%a", "%left", "f16", at="%z, %k")}{read("%b", "%right", "f16", at="%z, %k")}
  %d = {contract("%a, %b, %c", maps="mk nk mn")}
  scf.yield %d : {SUMS}
}}
%pad = ub.poison : f32
%row = vector.transfer_read %out[%c16, %z], %pad {{in_bounds = [true]}} : memref<32x32xf32>, vector<16xf32>
%bias = vector.broadcast %row : vector<16xf32> to {SUMS}
%biased = arith.addf %sum, %bias : {SUMS}
%relu = arith.maximumf %biased, %zero : {SUMS}
{write("%relu")}"""
TURNS = f"""{read("%a", "%left", "bf16", "8x16", attributes=TURNED)}{read("%r", "%right", "bf16", "16x8")}
%b = vector.transpose %r, [1, 0] : vector<16x8xbf16> to vector<8x16xbf16>
%c = arith.constant dense<1.0> : {SUMS}
%d = {contract("%a, %b, %c", "bf16", maps="km kn nm", shapes="8x16 8x16 16x16")}
%narrow = arith.truncf %d : {SUMS} to vector<16x16xbf16>
%turned = vector.transpose %narrow, [1, 0] : vector<16x16xbf16> to vector<16x16xbf16>
{write("%turned", "bf16")}"""
BYTES = f"""{read("%x", "%left", "i8")}{read("%y", "%right", "i8")}{read("%c", "%out", "i32", attributes=TURNED)}
%a = arith.extui %x : vector<16x16xi8> to vector<16x16xi32>
%b = arith.extsi %y : vector<16x16xi8> to vector<16x16xi32>
%d = {contract("%a, %b, %c", "i32", "i32")}
{write("%d", "i32", attributes=TURNED)}"""


def mapped(level):
    """Adds to each of four tiles, which a second wave or a second pass would get wrong."""
    return f"""%lds = memref.alloc() : memref<32x32xf16, 3>
    scf.forall (%i, %j) in (32, 32) {{
      %x = memref.load %left[%i, %j] : memref<32x32xf16>
      memref.store %x, %lds[%i, %j] : memref<32x32xf16, 3>
    }} {{mapping = [#gpu.thread<linear_dim_1>, #gpu.thread<linear_dim_0>]}}
    scf.forall (%i, %j) = (0, 0) to (32, 32) step (16, 16) {{
      {read("%a", "%lds", "f16", at="%i, %z").replace("32xf16>,", "32xf16, 3>,")}
      {read("%b", "%right", "f16", at="%z, %j")}{read("%c", "%out", "f32", at="%i, %j")}
      %d = {contract("%a, %b, %c")}
      {write("%d", at="%i, %j")}
    }} {{mapping = [#gpu.{level}<linear_dim_1>, #gpu.{level}<linear_dim_0>]}}
    """


def test_contractions_go_to_the_cores(space):
    functions = function("loop", LOOP) + function("turns", TURNS, "bf16", "bf16")
    functions += "".join(function(level, mapped(level)) for level in ("warp", "block"))
    source = f"gpu.module @kernels {{\n{functions}{function('bytes', BYTES, 'i8', 'i32')}}}"
    for kernels in loaded(space, source, "gfx942,gfx1100", *OPTION):
        block = kernels.wave_size
        check(kernels, "loop", lambda a, b, c: np.maximum(a[:16] @ b[:16].T + c[16, :16], 0), block=block)
        check(kernels, "turns", lambda a, b, c: a[:16, :8] @ b[:16, :8].T + 1, "bf16", "bf16", block)

        for level in ("warp", "block"):
            check(kernels, level, lambda a, b, c: a[:, :16] @ b[:16] + c, block=2 * block)

        def of_bytes(a, b, c):
            return ((a[:16, :16] % 256) @ b[:16, :16]).T + c[:16, :16]

        check(kernels, "bytes", of_bytes, "si8", "i32", block)
    for chip, instruction in (("gfx942", "v_mfma"), ("gfx1100", "v_wmma")):
        code = disassembly(space.hsaco(chip))
        assert len(set(re.findall(rf"{instruction}\w+", code))) == 3
        assert not re.search("v_(pk_)?(fma|mad)_?(mix|c)?_f", code)


def test_a_loop_of_the_host_gets_a_whole_wave_and_f64_can_start_at_a_constant(space):
    source = f"""func.func @host(%left: memref<32x32xf64>, %right: memref<32x32xf64>, %out: memref<32x32xf64>) {{
    {ZERO}scf.forall (%i, %j) = (0, 0) to (32, 32) step (16, 16) {{
      {read("%a", "%left", "f64", at="%i, %z")}{read("%b", "%right", "f64", at="%z, %j")}
      %c = arith.constant dense<0.5> : vector<16x16xf64>
      %d = {contract("%a, %b, %c", "f64", "f64")}
      {write("%d", "f64", at="%i, %j")}
    }} {{mapping = [#gpu.block<y>, #gpu.block<x>]}}
    return }}"""
    (kernels,) = loaded(space, source, "gfx942", *OPTION)
    a, b, out = (numbers((32, 32), "f64", seed) for seed in range(3))
    kernels.call("host", a, b, out)
    np.testing.assert_array_equal(out, a[:, :16] @ b[:16] + 0.5)
    assert "v_mfma_f64" in disassembly(space.hsaco("gfx942", module="host_kernel"))


SMALL = contract("%a, %b, %c", shapes="2x2 2x2 2x2")


def small(left="", mask="", last="", product=f"%d = {SMALL}"):
    body = "%mask = vector.constant_mask [1, 2] : vector<2x2xi1>\n%c31 = arith.constant 31 : index\n"
    body += left or read("%a", "%left", "f16", "2x2")
    body += read("%b", "%right", "f16", "2x2") + f"%c = arith.constant dense<0.0> : vector<2x2xf32>\n{product}\n"
    return body + (last or write("%d", shape="2x2", mask=mask))


MASKED = f"""%terms = vector.constant_mask [2, 2, 1] : vector<2x2x2xi1>
%d = vector.mask %terms {{ {SMALL} }} : vector<2x2x2xi1> -> vector<2x2xf32>"""
OWN_ROWS = "%own = arith.remui %t, %c16 : index\n%row = arith.addi %own, %own : index\n"
ELEMENT = "%e = vector.extract %d[1, 1] : f32 from vector<2x2xf32>\nmemref.store %e, %out[%z, %z] : memref<32x32xf32>\n"
# The body, the threads, the warning, and the result.
LEFT_ALONE = [
    (small(product=MASKED), 32, "it has a mask", lambda a, b, c: a[:2, :1] @ b[:1, :2]),
    (small(mask=", %mask"), 32, "vector.transfer_write has a mask", lambda a, b, c: a[:1, :2] @ b[:2, :2]),
    (
        small(read("%a", "%left", "f16", "2x2", "%z, %c31", attributes="")),
        32,
        "vector.transfer_read may be out of bounds",
        lambda a, b, c: a[:2, 31:] @ b[:1, :2],
    ),
    (
        small(OWN_ROWS + read("%a", "%left", "f16", "2x2", "%row, %z"), last=write("%d", shape="2x2", at="%row, %z")),
        32,
        "32 neighbouring threads may give vector.contract different operands",
        lambda a, b, c: a[:, :2] @ b[:2, :2],
    ),
    (small(), 1, "the block has 1 threads", lambda a, b, c: a[:2, :2] @ b[:2, :2]),
    (small(last=ELEMENT), 32, "its result goes to vector.extract", lambda a, b, c: a[1:2, :2] @ b[:2, 1:2]),
]


def test_any_other_contraction_stays_with_a_warning(space):
    functions = [
        function(f"case{number}", body, attributes=f"known_block_size = array<i32: {threads}, 1, 1>")
        for number, (body, threads, _, _) in enumerate(LEFT_ALONE)
    ]
    source = f"gpu.module @kernels {{\n{''.join(functions)}}}"
    messages = space.compile(source, "gfx1100", *OPTION).err
    kernels = rocdl_build.load_kernels(space.out, "k")
    lines = [number for number, line in enumerate(source.splitlines(), 1) if "vector.contract" in line]
    for number, (line, (_, threads, cause, result)) in enumerate(zip(lines, LEFT_ALONE, strict=True)):
        assert re.search(rf"k.mlir:{line}:\d+: warning: .* does not go to the matrix cores: {cause}", messages)
        check(kernels, f"case{number}", result, block=threads)
    assert "v_wmma" not in disassembly(space.hsaco("gfx1100"))
