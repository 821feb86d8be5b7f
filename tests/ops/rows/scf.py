"""The scf ops, with conditions and bounds that differ between threads. `test_mapped_loops.py` has more mappings."""

import numpy as np
from ops.rows._threads import Case, View, row_of
from ops.table import Row


def counted(kind, bounds, sign=""):
    """Hashes each trip's counter. `bounds` has a start, an end and a step for each thread."""
    widen = "index_cast" if kind == "index" else "extui" if sign else "extsi"
    body = f"""%zero = arith.constant 0 : i64
    %three = arith.constant 3 : i64
    %r = scf.for {sign} %i = %a to %b step %c iter_args(%hash = %zero) -> i64 : {kind} {{
      %wide = arith.{widen} %i : {kind} to i64
      %scaled = arith.muli %hash, %three : i64
      %next = arith.addi %scaled, %wide : i64
      scf.yield %next : i64
    }}"""

    def reference(t, *_):
        return sum(i * 3**age for age, i in enumerate(reversed(range(*bounds[t]))))

    given = {
        name: values.astype(np.int8) if kind == "i8" else values
        for name, values in zip("abc", np.transpose(bounds), strict=True)
    }
    return Case(f"{kind}; {kind}; {kind} -> i64", body, reference, given)


IF = Case(
    "i1; f32; vector<2xf32> -> vector<2xf32>",
    """%x, %y = scf.if %a -> (f32, vector<2xf32>) {
      %negated = arith.negf %b : f32
      scf.yield %negated, %c : f32, vector<2xf32>
    } else {
      %twice = arith.addf %c, %c : vector<2xf32>
      scf.yield %b, %twice : f32, vector<2xf32>
    }
    %r = vector.insert %x, %y[0] : f32 into vector<2xf32>""",
    lambda t, a, b, c: [-b, c[1]] if a else [b, 2 * c[1]],
    {"a": [0, 1, 1, 0]},
)
WHILE = Case(
    "index -> index",
    """%last, %r = scf.while (%n = %a, %steps = %c0) : (index, index) -> (index, index) {
      %half = arith.divui %n, %c2 : index
      %going = arith.cmpi ne, %half, %c0 : index
      scf.condition(%going) %half, %steps : index, index
    } do {
    ^body(%m: index, %count: index):
      %next = arith.addi %count, %c1 : index
      scf.yield %m, %next : index, index
    }""",
    lambda t, a: int(a).bit_length() - 1,
    {"a": [1, 9, 2**40, 64]},
)


def switch(cases, values):
    regions = "\n".join(f"case {number} {{ scf.yield %c{place + 1} : index }}" for place, number in enumerate(cases))
    body = f"%r = scf.index_switch %a -> index\n{regions}\ndefault {{ scf.yield %c9 : index }}"
    return Case("index -> index", body, lambda t, a: cases.index(a) + 1 if a in cases else 9, {"a": values})


REGION = Case(
    "i1 -> index",
    """%r = scf.for %i = %c0 to %c2 step %c1 iter_args(%sum = %t) -> index {
      %more = scf.execute_region -> index {
        cf.cond_br %a, ^yes, ^end(%i : index)
      ^yes:
        cf.br ^end(%c5 : index)
      ^end(%chosen: index):
        scf.yield %chosen : index
      }
      %next = scf.execute_region -> index no_inline {
        %added = arith.addi %sum, %more : index
        scf.yield %added : index
      }
      scf.yield %next : index
    }""",
    lambda t, a: t + (10 if a else 1),
    {"a": [0, 1, 1, 0]},
)
PARALLEL = Case(
    " -> vector<2xindex>",
    """%sum, %most = scf.parallel (%i, %j) = (%c1, %c0) to (%c6, %t) step (%c2, %c1) init (%c7, %c2) -> (index, index) {
      %product = arith.muli %i, %j : index
      scf.reduce(%product, %product : index, index) {
      ^add(%x: index, %y: index):
        %z = arith.addi %x, %y : index
        scf.reduce.return %z : index
      }, {
      ^max(%x: index, %y: index):
        %z = arith.maxui %x, %y : index
        scf.reduce.return %z : index
      }
    }
    %r = vector.from_elements %sum, %most : vector<2xindex>""",
    lambda t: [7 + 9 * sum(range(t)), max(2, 5 * (t - 1))],
)
CUBE = "memref<4x3x5xindex>"
FORALL = Case(
    CUBE,
    f"scf.forall (%i, %j) = (1, %t) to (3, 5) step (1, 2) {{ memref.store %t, %a[%t, %i, %j] : {CUBE} }}",
    lambda t, a: a[t, 1:, t::2].fill(t),
    {"a": View([4, 3, 5], [15, 5, 1])},
)
TENSORS = Case(
    "memref<4x3xindex>",
    """%own = memref.subview %a[%t, 0][1, 3][1, 1] : memref<4x3xindex> to memref<3xindex, strided<[1], offset: ?>>
    %empty = bufferization.to_tensor %own restrict writable : memref<3xindex, strided<[1], offset: ?>> to tensor<3xindex>
    %full = scf.forall (%i) in (3) shared_outs(%out = %empty) -> tensor<3xindex> {
      %sum = arith.addi %i, %t : index
      %one = tensor.from_elements %sum : tensor<1xindex>
      scf.forall.in_parallel { tensor.parallel_insert_slice %one into %out[%i][1][1] : tensor<1xindex> into tensor<3xindex> }
    }
    bufferization.materialize_in_destination %full in writable %own : (tensor<3xindex>, memref<3xindex, strided<[1], offset: ?>>) -> ()""",
    lambda t, a: np.copyto(a[t], np.arange(3) + t),
)


def mapped(op, loop, mapping):
    """Each of 300 elements must be counted once, by however many threads."""
    body = f"""%c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %n = arith.constant 300 : index
    %one = arith.constant 1 : i32
    {op} (%i) {loop} {{
      %old = memref.atomic_rmw addi %one, %out[%i] : (i32, memref<300xi32>) -> i32
    }} {{mapping = [{mapping}]}}"""

    def check(launch):
        launch(out := np.zeros(300, np.int32), block=70)
        np.testing.assert_array_equal(out, 1)

    return Row(op, "mapped to threads", "%out: memref<300xi32>", body, check)


ORDINARY = [(0, 5, 1), (-4, 3, 2), (3, 3, 1), (9, 2, 4)]
ROWS = [
    row_of("scf.for scf.yield", "index, i32; signed, unsigned", counted("index", ORDINARY), counted("i32", ORDINARY), counted("i8", [(120, 140, 7), (200, 100, 1), (0, 250, 50), (3, 4, 1)], "unsigned")),
    row_of("scf.if", "with results", IF),
    row_of("scf.while scf.condition", "with results", WHILE),
    row_of("scf.index_switch", "negative cases, and values beyond 32 bits", switch([2, -1, 0], [0, -1, 2, 2**32 + 2]), switch([2**32, 1], [0, 2**32, 1, 5])),
    row_of("scf.execute_region", "several blocks; no_inline", REGION),
    row_of("scf.parallel scf.reduce scf.reduce.return", "no mapping; reductions", PARALLEL),
    mapped("scf.parallel", "= (%c0) to (%n) step (%c1)", "#gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>"),
    row_of("scf.forall scf.forall.in_parallel", "no mapping; buffers, tensors", FORALL, TENSORS),
    mapped("scf.forall", "in (300)", "#gpu.thread<x>"),
]  # fmt: skip
