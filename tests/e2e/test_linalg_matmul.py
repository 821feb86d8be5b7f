"""The linalg pipeline's matrix products: their values on each family, and their template."""

import re

import numpy as np
import pytest
from portable import Program, check_all, generic
from support import ROOT

import rocdl_build


def product(specs, op="matmul", reference=lambda a, b, c: c + a @ b, attributes=""):
    body = f"%r = linalg.{op} {attributes} ins(%a, %b : !a, !b) outs(%c : !c) -> !c"
    return Program(specs, specs.split()[-1], body, reference, kernels=1)


def maps(*results):
    return f"indexing_maps = [{', '.join(f'affine_map<(m, n, k) -> ({each})>' for each in results)}]"


TYPES = {
    "f16": product("?150x?45xf16 ?45x?131xf16 ?150x?131xf32"),
    "bf16": product("3x35x40xbf16 3x40x19xbf16 3x35x19xbf16", "batch_matmul"),
    "i8": product("40x70xi8 70x33xi8 40x33xi32"),
    "f32": product("33x37xf32 37x70xf32 33x70xf32"),
}
FORMS = {
    "unsigned": product(
        "20x33xi8 33x17xi8 20x17xi32",
        reference=lambda a, b, c: c + (a & 255) @ (b & 255),
        attributes="{cast = #linalg.type_fn<cast_unsigned>}",
    ),
    "narrow": product("17x33xi8 33x17xi8 17x17xi8"),
    "f64": product("20x17xf64 17x35xf64 20x35xf64"),
    "turned": product(
        "?40x?70xf16 ?67x?40xf16 ?70x?67xf16",
        reference=lambda a, b, c: c + a.T @ b.T,
        attributes=maps("k, m", "n, k", "m, n"),
    ),
    "no_terms": product("5x?0xf16 ?0x7xf16 5x7xf32"),
    "one_matrix_for_all": Program(
        "34x2x?3x40xf16 40x20xf16",
        "?3x20x2x34xf32",
        """%n = tensor.dim %a, %c2 : !a
        %start = arith.constant 2.0 : f32
        %empty = tensor.empty(%n) : !r
        %filled = linalg.fill ins(%start : f32) outs(%empty : !r) -> !r
        %negated = arith.negf %a : !a
        %r = """
        + generic(
            "ijkm,ml->klji",
            "ppppr",
            "%negated:!a:f16 %b:!b:f16",
            "%filled:!r:f32",
            """%left = arith.extf %x : f16 to f32
        %right = arith.extf %y : f16 to f32
        %term = arith.mulf %right, %left : f32
        %sum = arith.addf %term, %o : f32
        linalg.yield %sum : f32""",
            "!r",
        ),
        lambda a, b: 2 - np.einsum("ijkm,ml->klji", a, b),
        kernels=2,
    ),
    "views": Program(
        "70x80xf16 35x35xf32",
        "",
        """%left = memref.subview %a[0, 1] [35, 39] [2, 2] : !a to memref<35x39xf16, strided<[160, 2], offset: 1>>
        %right = memref.subview %a[3, 5] [39, 35] [1, 1] : !a to memref<39x35xf16, strided<[80, 1], offset: 245>>
        linalg.matmul ins(%left, %right : memref<35x39xf16, strided<[160, 2], offset: 1>>,
          memref<39x35xf16, strided<[80, 1], offset: 245>>) outs(%b : !b)""",
        lambda a, b: b + a[::2, 1:79:2] @ a[3:42, 5:40],
        kernels=1,
    ),
}


@pytest.mark.parametrize("chips", ["gfx90a,gfx950", "gfx1030,gfx1100,gfx1201"])
def test_each_type_on_each_family(space, chips):
    check_all(space, TYPES, chips)


def test_other_forms_with_small_tiles(space):
    check_all(space, FORMS, "gfx942,gfx1100", "--set", "tile-m=32", "--set", "tile-n=16", "--set", "tile-k=16")


def test_tiles_are_tuned_through_the_matrix_and_the_template_can_be_replaced(space):
    shipped = (ROOT / "pipelines/linalg/matmul.mlir.in").read_text()
    space.write("mine.mlir.in", shipped.replace('"addf" if is_float', '"subf" if is_float'))
    space.write("p.toml", 'extends = "linalg"\n[pass.matmul]\ninputs = "mine.mlir.in"\nwith.template = "mine.mlir.in"')
    program = product("40x20xf16 20x24xf16 40x24xf32", reference=lambda a, b, c: c - a @ b)
    space.project(["gfx1201"], 'pipeline = "p.toml"\n[kernel.k]\nmatrix.tile-m = [16, 64]', k=program.text("f")).build()
    for tile in (16, 64):
        program.check(rocdl_build.load_kernels(space.out, f"k.tile-m-{tile}"), "f")
    small, large = (space.figures("gfx1201", f"k.tile-m-{tile}", "f_kernel")["lds"] for tile in (16, 64))
    assert small < large

    too_large = space.compile(
        TYPES["f16"].text("f").replace("f16", "f64").replace("f32", "f64"),
        "gfx942",
        "--pipeline",
        "linalg",
        "--set",
        "tile-k=128",
        status=1,
    )
    assert re.search(r"k\.mlir:5:.*the chip has 65536; lower tile-m, tile-n or tile-k", too_large.err)
    space.write("mine.mlir.in", "//$ set unused = 1\nfunc.func @f() {\n  arith.constnat ${tile_m}\n}")
    assert re.search(r"k\.mlir:5:\d+: error: mine\.mlir\.in:3: .*arith\.constnat", space.run("build", status=1).err)
