"""Who shares a matrix, and how it travels. The op table has each op by itself."""

import functools
import re

import numpy as np
import pytest
from ops.rows._mma import ZERO, Product, check_products, load, matrix, numbers, store
from running import loaded
from support import disassembly, kernel

import rocdl_build

PRODUCT = Product((16, 16, 4), transposed="B")
CONSTANTS = "".join(f"%c{number} = arith.constant {number} : index\n" for number in (0, 1, 5, 32, 64))
GLOBAL_ID = """%block = gpu.block_id x
%size = gpu.block_dim x
%first = arith.muli %block, %size : index
%id = arith.addi %first, %t : index
"""


def block_of(x, y=1):
    return f"known_block_size = array<i32: {x}, {y}, 1>"


def multiplying(name, team, attributes="", condition=""):
    body = f"scf.if {condition} {{\n{PRODUCT.body()}}}" if condition else PRODUCT.body()
    head = f"gpu.func @{name}({PRODUCT.arguments()}) kernel attributes {{{attributes}}} {{\n%t = gpu.thread_id x\n"
    return f"{head}{CONSTANTS}{team}\n{body}\ngpu.return\n}}\n"


def module_of(*functions):
    return f"gpu.module @kernels {{\n{''.join(functions)}}}\n"


def code_of(space, chip, name):
    return disassembly(space.hsaco(chip)).partition(f"<{name}>:")[2].partition("\n\n")[0]


ONLY = "%team = arith.constant 0 : index"
# By name: the kernel's parts, the launch, the teams that multiply, and whether a wave of 64 agrees.
STYLES = {
    "one_warp": ((ONLY, block_of(32)), {"block": 32}, [0], False),
    "by_x": (("%team = arith.divui %t, %c32 : index", block_of(96)), {"block": 96}, [0, 1, 2], False),
    "by_y": (("%team = gpu.thread_id y",), {"block": (32, 2)}, [0, 1], False),
    "by_grid": (
        (GLOBAL_ID + "%team = affine.apply affine_map<(i) -> (i floordiv 32)>(%id)",),
        {"grid": 2, "block": 64},
        [0, 1, 2, 3],
        False,
    ),
    "first_warp": (
        (f"{ONLY}\n%is = arith.cmpi ult, %t, %c32 : index", block_of(64), "%is"),
        {"block": 64},
        [0],
        False,
    ),
    "by_64": ((GLOBAL_ID + "%team = arith.divui %id, %c64 : index", block_of(128)), {"block": 128}, [0, 1], True),
}


def test_code_for_warps_is_right_on_a_wider_wave(space):
    source = module_of(*(multiplying(name, *style[0]) for name, style in STYLES.items()))
    messages = space.compile(source, "gfx942,gfx1201").err
    lines = [number for number, line in enumerate(source.splitlines(), 1) if "mma_compute" in line]
    for line, (name, (_, geometry, teams, is_whole)) in zip(lines, STYLES.items(), strict=True):
        warning = re.search(rf"k.mlir:{line}:\d+: warning: .*plain arithmetic.*whole waves of 64.*\[gfx942;", messages)
        assert (warning is None) == ("v_mfma" in code_of(space, "gfx942", name)) == is_whole, name
        assert "v_wmma" in code_of(space, "gfx1201", name)
        # Two waves of 32 would add to one matrix.
        for chip in ["gfx942"] if is_whole else ["gfx942", "gfx1201"]:
            kernels = rocdl_build.load_kernels(space.out, "k", chip=chip)
            check_products(functools.partial(kernels.launch, name), [PRODUCT], teams, **geometry)


def mapped(level):
    loop = f"scf.forall (%team) in (3) {{\n{PRODUCT.body()}}} {{mapping = [#gpu.{level}<x>]}}\n"
    return f"@{level}({PRODUCT.arguments()})", loop


def test_each_iteration_of_a_mapped_loop_multiplies_once(space):
    loops = [mapped("block"), mapped("warp")]
    on_device = module_of(*(f"gpu.func {head} kernel {{\n{loop}gpu.return\n}}\n" for head, loop in loops))
    on_host = "".join(f"func.func {head.replace('@', '@by_')} {{\n{loop}return\n}}\n" for head, loop in loops)
    for kernels in loaded(space, on_device + on_host, "gfx942,gfx1201"):
        for level in ("block", "warp"):
            check_products(functools.partial(kernels.launch, level), [PRODUCT], [0, 1, 2], block=128)
            check_products(functools.partial(kernels.call, f"by_{level}"), [PRODUCT], [0, 1, 2])
    assert "v_mfma" in disassembly(space.hsaco("gfx942", module="by_block_kernel"))


def test_a_mapped_loop_runs_once_with_a_matrix_from_outside_a_helper_or_an_epilogue(space):
    arguments, types = f"%data: {TILE}, %count: memref<i32>", f"({TILE}, memref<i32>) -> ()"
    ones = f"{ZERO}%one = arith.constant 1.0 : f32\n%ones = gpu.subgroup_mma_constant_matrix %one : {SUMS}\n"
    add = f"{load('%c', '%data', TILE, SUMS)}%d = gpu.subgroup_mma_elementwise addf %c, %ones : ({SUMS}, {SUMS}) -> {SUMS}\n"
    count = "%n = arith.constant 1 : i32\n%old = memref.atomic_rmw addi %n, %count[] : (i32, memref<i32>) -> i32\n"
    counted = add + store("%d", "%data", TILE, SUMS) + count
    epilogue = f"""{add}%x = gpu.subgroup_mma_extract_thread_local %d[%z] : {SUMS} -> f32
    %y = math.absf %x : f32
    %e = gpu.subgroup_mma_insert_thread_local %y, %d[%z] : f32, {SUMS} -> {SUMS}
    {store("%e", "%data", TILE, SUMS)}"""

    def loop(body, level="block"):
        return f"scf.forall (%i) in (1) {{\n{body}}} {{mapping = [#gpu.{level}<x>]}}\n"

    bodies = {"block": loop(counted), "warp": loop(counted, "warp"), "epilogue": loop(epilogue)}
    source = "".join(kernel(arguments, ones + body, module=name, name=name) for name, body in bodies.items())
    source += f"func.func private @add({arguments}) {{\n{ones}{counted}return\n}}\n"
    source += f"func.func @host({arguments}) {{\n{loop(f'func.call @add(%data, %count) : {types}')}return\n}}\n"
    (kernels,) = loaded(space, source, "gfx942")
    for name in [*bodies, "host"]:
        data, times = np.ones((16, 16), "f4"), np.zeros((), "i4")
        kernels.call(name, data, times) if name == "host" else kernels.launch(name, data, times, block=256)
        assert set(data.flat) == {2} and times == (name != "epilogue"), name


def test_a_launch_that_does_not_suit_an_unknown_block_traps(space):
    by_x = multiplying("by_x", "%team = arith.divui %t, %c32 : index")
    space.compile(module_of(multiplying("any", ONLY), by_x), "gfx942")
    kernels = rocdl_build.load_kernels(space.out, "k")
    assert "v_mfma" in code_of(space, "gfx942", "any")
    assert "s_trap" in code_of(space, "gfx942", "any")
    check_products(functools.partial(kernels.launch, "any"), [PRODUCT], [0], block=(16, 4))
    with pytest.raises(rocdl_build.KernelFault, match="need a multiple of 64 threads in a block"):
        kernels.launch("any", *PRODUCT.arrays(1), block=32)
    with pytest.raises(rocdl_build.KernelFault, match="need a multiple of 32 threads along x"):
        kernels.launch("by_x", *PRODUCT.arrays(2), block=(48, 2))


SUMS, TILE = matrix("f32"), "memref<16x16xf32>"


def test_the_launch_in_the_source_counts_and_each_warp_thread_has_eight_elements(space):
    body = f"""{ZERO}%one = arith.constant 1 : index
    %eight = arith.constant 8 : index
    {load("%c", "%data", TILE, SUMS)}
    %d = scf.for %i = %z to %eight step %one iter_args(%m = %c) -> ({SUMS}) {{
      %x = gpu.subgroup_mma_extract_thread_local %m[%i] : {SUMS} -> f32
      %y = arith.mulf %x, %x : f32
      %n = gpu.subgroup_mma_insert_thread_local %y, %m[%i] : f32, {SUMS} -> {SUMS}
      scf.yield %n : {SUMS}
    }}
    {store("%d", "%data", TILE, SUMS)}"""
    names = ", ".join(f"%{role} : {PRODUCT.memref(role)}" for role in "ABC")
    host = f"""func.func @host({PRODUCT.arguments()}) {{
    {CONSTANTS}gpu.launch_func @other::@any blocks in (%c1, %c1, %c1) threads in (%c32, %c1, %c1) args({names})
    return }}"""
    other = module_of(multiplying("any", ONLY)).replace("@kernels", "@other")
    space.compile(
        f"module attributes {{gpu.container_module}} {{\n{kernel(f'%data: {TILE}', body)}{other}{host}}}", "gfx942"
    )
    kernels = rocdl_build.load_kernels(space.out, "k")
    check_products(functools.partial(kernels.call, "host"), [PRODUCT], [0])
    data = numbers((16, 16), "f32")
    kernels.launch("main", data, block=32)
    np.testing.assert_array_equal(data, numbers((16, 16), "f32") ** 2)


def adding(name, left, right):
    return f"{name} = gpu.subgroup_mma_elementwise addf {left}, {right} : ({SUMS}, {SUMS}) -> {SUMS}\n"


def test_matrices_pass_through_control_flow_and_calls(space):
    wide = matrix("f32", columns=32)
    body = f"""{ZERO}%one = arith.constant 1 : index
    %is = arith.cmpi ugt, %n, %one : index
    {load("%a", "%data", "memref<16x32xf32>", wide, 32)}
    %b = func.call @twice(%a) : ({wide}) -> {wide}
    %c = arith.select %is, %b, %a : {wide}
    %d:2 = scf.while (%i = %z, %m = %c) : (index, {wide}) -> (index, {wide}) {{
      %more = arith.cmpi ult, %i, %n : index
      scf.condition(%more) %i, %m : index, {wide}
    }} do {{
    ^next(%i: index, %m: {wide}):
      %j = arith.addi %i, %one : index
      {adding("%s", "%m", "%a").replace(SUMS, wide)}
      scf.yield %j, %s : index, {wide}
    }}
    %e = scf.if %is -> ({wide}) {{
      %f = func.constant @negated : ({wide}) -> {wide}
      %r = func.call_indirect %f(%d#1) : ({wide}) -> {wide}
      scf.yield %r : {wide}
    }} else {{
      scf.yield %d#1 : {wide}
    }}
    cf.br ^loop(%z, %e : index, {wide})
    ^loop(%k: index, %g: {wide}):
    {store("%g", "%data", "memref<16x32xf32>", wide, 32)}
    %l = arith.addi %k, %one : index
    %h = func.call @twice(%g) : ({wide}) -> {wide}
    %again = arith.cmpi ult, %l, %n : index
    cf.cond_br %again, ^loop(%l, %h : index, {wide}), ^end
    ^end:"""
    helpers = f"""func.func private @twice(%m: {wide}) -> {wide} attributes {{no_inline}} {{
      {adding("%r", "%m", "%m").replace(SUMS, wide)}return %r : {wide} }}
    func.func private @negated(%m: {wide}) -> {wide} {{
      %r = gpu.subgroup_mma_elementwise negatef %m : ({wide}) -> {wide}
      return %r : {wide} }}"""
    space.compile(kernel("%data: memref<16x32xf32>, %n: index", body, beside=helpers), "gfx942,gfx1100")
    for chip in ("gfx942", "gfx1100"):
        kernels = rocdl_build.load_kernels(space.out, "k", chip=chip)
        for count, factor in ((1, 2), (3, -20)):
            data = numbers((16, 32), "f32")
            kernels.launch("main", data, count, block=kernels.wave_size)
            np.testing.assert_array_equal(data, factor * numbers((16, 32), "f32"))


def helper(arguments, text):
    return f"gpu.module @kernels {{ func.func @f({arguments}) {{\n{text}\nreturn }} }}"


EXTRACT = "%x = gpu.subgroup_mma_extract_thread_local %m[%c0] : {} -> f32\nmemref.store %x, %C[%c0, %c0] : {}"
BY_WARP = f"""%team = arith.divui %t, %c32 : index
{load("%m", "%C", PRODUCT.memref("C"), SUMS, 19, "%team, %c0")}{EXTRACT.format(SUMS, PRODUCT.memref("C"))}"""
NARROW = matrix("f32", columns=8)
# In block 1 the dividend is negative, and thread 0 gets another quotient than the rest.
TOWARD_ZERO = """%block = gpu.block_id x
%first = arith.muli %block, %c64 : index
%behind = arith.subi %t, %first : index
%team = arith.divsi %behind, %c64 : index"""
REFUSED = {
    "the block has 48 threads, which is no multiple of 32": module_of(multiplying("k", ONLY, block_of(48))),
    "may give gpu.subgroup_mma_load_matrix different operands": module_of(
        multiplying("k", "%team = gpu.thread_id y", block_of(16, 4))
    ),
    "32 neighbouring threads may give": module_of(multiplying("k", TOWARD_ZERO, block_of(64))),
    "may not all reach gpu.subgroup_mma_load_matrix": module_of(
        multiplying("k", f"{ONLY}\n%is = arith.cmpi ult, %t, %c5 : index", "", "%is")
    ),
    "may count on 64 lanes, but only 32 share a matrix": module_of(multiplying("k", BY_WARP)),
    "has no order for this matrix": helper(f"%m: {NARROW}, %C: {TILE}, %c0: index", EXTRACT.format(NARROW, TILE)),
    "mixes integers and floats": module_of(multiplying("k", ONLY)).replace("f32", "i32"),
    "does not convert between f16 in memory and f32": helper(
        "%m: memref<16x16xf16>, %z: index", load("%x", "%m", "memref<16x16xf16>", SUMS)
    ),
    "addf takes 2 operands": helper(f"%m: {SUMS}", f"%x = gpu.subgroup_mma_elementwise addf %m : ({SUMS}) -> {SUMS}"),
}


def test_what_cannot_be_right_is_refused_at_its_line(space):
    sources = {f"k{number}": source for number, source in enumerate(REFUSED.values())}
    diagnostics = space.project(["gfx942"], **sources).build("-j", "1", status=1).json["diagnostics"]
    errors = {item["file"].rpartition("/")[2]: item for item in diagnostics if item["severity"] == "error"}
    for (name, source), cause in zip(sources.items(), REFUSED, strict=True):
        error = errors[f"{name}.mlir"]
        assert cause in error["message"]
        assert "gpu.subgroup_mma" in source.splitlines()[error["line"] - 1]
