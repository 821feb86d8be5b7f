"""The linalg pipeline on loops that the source writes out."""

import numpy as np
from portable import Program, check_all


def reduce(value, kind, body):
    return f"scf.reduce({value} : {kind}) {{\n^bb0(%x: {kind}, %y: {kind}):\n{body}\nscf.reduce.return %z : {kind}\n}}"


SUM = reduce("%term", "f32", "%z = arith.addf %x, %y : f32")
# It has no neutral value that could be looked up.
LARGER = reduce("%term", "f32", "%more = arith.cmpf ogt, %x, %y : f32\n%z = arith.select %more, %x, %y : f32")


def total(spec, combining, reference, kernels):
    body = f"""%n = memref.dim %a, %c0 : !a
    %start = memref.load %b[] : !b
    %all = scf.parallel (%i) = (%c1) to (%n) step (%c2) init (%start) -> f32 {{
      %term = memref.load %a[%i] : !a
      {combining}
    }}
    memref.store %all, %b[] : !b"""
    return Program(f"{spec} f32", "", body, lambda a, b: reference([b, *a[1::2]]), kernels)


LOOPS = {
    "sum": total("?4301xf32", SUM, sum, 2),
    "largest": total("?4301xf32", LARGER, max, 2),
    "largest_of_few": total("11xf32", LARGER, max, 1),
    "largest_of_none": total("?1xf32", LARGER, max, 2),
    "with_a_constant": total(
        "90xf32",
        reduce(
            "%term",
            "f32",
            "%one = arith.constant 1.0 : f32\n%sum = arith.addf %x, %y : f32\n%z = arith.addf %sum, %one : f32",
        ),
        lambda terms: sum(terms) + len(terms) - 1,
        kernels=1,
    ),
    "count": Program(
        "90xf32 index",
        "",
        """%n = arith.constant 90 : index
        %all = scf.parallel (%i) = (%c0) to (%n) step (%c1) init (%c2) -> index {
          %old = memref.load %a[%i] : !a
          %new = arith.negf %old : f32
          memref.store %new, %a[%i] : !a
          """
        + reduce("%i", "index", "%z = arith.addi %x, %y : index")
        + "}\nmemref.store %all, %b[] : !b",
        lambda a, b: 2 + sum(range(90)),
        kernels=1,
    ),
    "centre": Program(
        "?3x?300xf32",
        "",
        """%rows = memref.dim %a, %c0 : !a
        %columns = memref.dim %a, %c1 : !a
        %zero = arith.constant 0.0 : f32
        scf.parallel (%i) = (%c0) to (%rows) step (%c1) {
          %first = memref.load %a[%i, %c0] : !a
          %all = scf.parallel (%j) = (%c0) to (%columns) step (%c1) init (%zero) -> f32 {
            %term = memref.load %a[%i, %j] : !a
            """
        + SUM
        + """}
          %shift = arith.addf %all, %first : f32
          scf.parallel (%j) = (%c0) to (%columns) step (%c1) {
            %old = memref.load %a[%i, %j] : !a
            %new = arith.subf %old, %shift : f32
            memref.store %new, %a[%i, %j] : !a
          }
          %last = memref.load %a[%i, %c1] : !a
          memref.store %last, %a[%i, %c0] : !a
        }""",
        lambda a: (a - a.sum(1, keepdims=True) - a[:, :1])[:, [1, *range(1, 300)]],
        kernels=1,
    ),
    "scratch_rows": Program(
        "2x3x70xf32",
        "",
        """scf.forall (%i) in (2) {
          %scratch = memref.alloca() : memref<3x70xf32>
          scf.forall (%j) in (3) {
            scf.forall (%k) in (70) {
              %x = memref.load %a[%i, %j, %k] : !a
              memref.store %x, %scratch[%j, %k] : memref<3x70xf32>
            }
            scf.forall (%k) in (70) {
              %opposite = affine.apply affine_map<(k) -> (69 - k)>(%k)
              %x = memref.load %scratch[%j, %opposite] : memref<3x70xf32>
              memref.store %x, %a[%i, %j, %k] : !a
            }
          }
        }""",
        lambda a: a[..., ::-1],
        kernels=1,
    ),
    "triangle": Program(
        "45x45xf32",
        "",
        """%zero = arith.constant 0.0 : f32
        scf.forall (%i) in (45) { scf.forall (%j) in (%i) { memref.store %zero, %a[%i, %j] : !a } }""",
        np.triu,
        kernels=1,
    ),
    "tiles": Program(
        "32xf32",
        "32xf32",
        """%r = scf.forall (%i) = (0) to (32) step (4) shared_outs(%out = %a) -> !a {
          %tile = tensor.extract_slice %out[%i] [4] [1] : !a to tensor<4xf32>
          %negated = arith.negf %tile : tensor<4xf32>
          scf.forall.in_parallel { tensor.parallel_insert_slice %negated into %out[%i] [4] [1] : tensor<4xf32> into !a }
        }""",
        np.negative,
        kernels=1,
    ),
    "mapped": Program(
        "8x32xf32",
        "8x32xf32",
        """%r = scf.forall (%i, %j) in (8, 32) shared_outs(%out = %a) -> !a {
          %tile = tensor.extract_slice %a[%i, %j] [1, 1] [1, 1] : !a to tensor<1x1xf32>
          %negated = arith.negf %tile : tensor<1x1xf32>
          scf.forall.in_parallel { tensor.parallel_insert_slice %negated into %out[%i, %j] [1, 1] [1, 1] : tensor<1x1xf32> into !a }
        } {mapping = [#gpu.block<y>, #gpu.block<x>]}""",
        np.negative,
        kernels=1,
    ),
    "affine_product": Program(
        "20x9xf32 9x50xf32 20x50xf32",
        "",
        """affine.for %j = 0 to 50 { affine.for %i = 0 to 20 { affine.for %k = 0 to 9 {
          %x = affine.load %a[%i, %k] : !a
          %y = affine.load %b[%k, %j] : !b
          %old = affine.load %c[%i, %j] : !c
          %new = math.fma %x, %y, %old : f32
          affine.store %new, %c[%i, %j] : !c
        } } }""",
        lambda a, b, c: c + a @ b,
        kernels=1,
    ),
    "running_sums": Program(
        "9x70xi32",
        "",
        """affine.for %i = 1 to 9 { affine.for %j = 0 to 70 {
          %above = affine.load %a[%i - 1, %j] : !a
          %own = affine.load %a[%i, %j] : !a
          %sum = arith.addi %above, %own : i32
          affine.store %sum, %a[%i, %j] : !a
        } }""",
        lambda a: a.cumsum(0),
        kernels=1,
    ),
    "dependent_else": Program(
        "3x70xi32",
        "",
        """affine.for %i = 0 to 3 { affine.for %j = 0 to 70 {
          affine.if affine_set<(j) : (j == 0)>(%j) {} else {
            %left = affine.load %a[%i, %j - 1] : !a
            %own = affine.load %a[%i, %j] : !a
            %sum = arith.addi %left, %own : i32
            affine.store %sum, %a[%i, %j] : !a
          }
        } }""",
        lambda a: a.cumsum(1),
        kernels=1,
    ),
    "steps": Program(
        "?20x?20xf32",
        "?20x?20xf32",
        """%five = arith.constant 5 : index
        %n = tensor.dim %a, %c0 : !a
        %r = scf.for %step = %c0 to %five step %c1 iter_args(%now = %a) -> !a {
          %empty = tensor.empty(%n, %n) : !a
          %turned = linalg.transpose ins(%now : !a) outs(%empty : !a) permutation = [1, 0]
          %next = arith.addf %turned, %a : !a
          scf.yield %next : !a
        }""",
        lambda a: 3 * (a + a.T),
    ),
}


def test_loops(space):
    check_all(space, LOOPS, "gfx942,gfx1100")
