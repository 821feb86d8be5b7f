"""The gpu.subgroup_mma ops."""

import numpy as np
from ops.rows._mma import DTYPES, ZERO, Product, check_products, load, matrix, numbers, store
from ops.table import Row

ACCESSES = "gpu.subgroup_mma_load_matrix gpu.subgroup_mma_store_matrix"
LDS = "#gpu.address_space<workgroup>"
SUMS, TILE = matrix("f32"), "memref<16x16xf32>"
ELEMENTWISE = {
    "f32": {
        "addf": np.add,
        "subf": np.subtract,
        "mulf": np.multiply,
        "divf": np.divide,
        "maxf": np.maximum,
        "minf": np.minimum,
        "negatef": np.negative,
    },
    "i32": {
        "addi": np.add,
        "subi": np.subtract,
        "muli": np.multiply,
        "divs": lambda x, y: np.trunc(x / y),
        "divu": lambda x, y: (x.view("u4") // y.view("u4")).view("i4"),
        "negates": np.negative,
    },
}


def products(form, *cases):
    def check(launch):
        check_products(launch, cases, range(2), block=2 * launch.wave_size)

    arguments = ", ".join(case.arguments(tag) for tag, case in enumerate(cases))
    body = "%team = gpu.subgroup_id : index\n" + "".join(case.body(tag) for tag, case in enumerate(cases))
    return Row("gpu.subgroup_mma_compute", form, arguments, body, check)


def elementwise(element):
    """On 8 rows, so that half of each fragment is padding."""
    kinds, kind, memory = ELEMENTWISE[element], matrix(element, rows=8), f"memref<?x16x{element}>"
    body = ZERO + load("%x", "%left", memory, kind) + load("%y", "%right", memory, kind)
    for number, name in enumerate(kinds):
        operands = ["%x"] if name.startswith("negate") else ["%x", "%y"]
        types = ", ".join([kind] * len(operands))
        body += f"%{name} = gpu.subgroup_mma_elementwise {name} {', '.join(operands)} : ({types}) -> {kind}\n"
        body += f"%at{number} = arith.constant {8 * number} : index\n"
        body += store(f"%{name}", "%out", memory, kind, indices=f"%at{number}, %z")

    def check(launch):
        x, y = numbers((8, 16), element) * 7, numbers((8, 16), element, seed=1) * 2 + 1
        if element == "f32":
            x[0, 0] = y[1, 1] = np.nan
        out = np.zeros((8 * len(kinds), 16), DTYPES[element])
        launch(x, y, out, block=launch.wave_size)
        expected = [function(x) if function is np.negative else function(x, y) for function in kinds.values()]
        np.testing.assert_array_equal(out, np.concatenate(expected))

    arguments = f"%left: {memory}, %right: {memory}, %out: {memory}"
    return Row("gpu.subgroup_mma_elementwise", ", ".join(kinds), arguments, body, check)


def check_conversions(launch):
    values = np.random.default_rng(0).normal(size=(16, 16)).astype("f4")
    half, brain = values.copy(), values.copy()
    launch(half, brain, block=launch.wave_size)
    np.testing.assert_array_equal(half, values.astype("f2"))
    np.testing.assert_array_equal(brain, values.astype(DTYPES["bf16"]).astype("f4"))


def there_and_back(name, flag):
    return (
        load(f"%{name}0", f"%{name}", TILE, SUMS)
        + f"%{name}1 = gpu.subgroup_mma_elementwise truncf %{name}0 {flag} : ({SUMS}) -> {matrix('f16')}\n"
        + f"%{name}2 = gpu.subgroup_mma_elementwise extf %{name}1 {flag} : ({matrix('f16')}) -> {SUMS}\n"
        + store(f"%{name}2", f"%{name}", TILE, SUMS)
    )


def check_memories(launch):
    source, out = np.arange(3 * 16 * 32, dtype="f4").reshape(3, 16, 32), np.zeros((16, 16), "f4")
    launch(source[:, :, 8:], out, block=launch.wave_size)
    np.testing.assert_array_equal(out, np.tile(source[1, 1, 9:25], (16, 1)).T)


def check_constants(launch):
    out = np.zeros((16, 16), "i4")
    launch(-3, 200, out, block=launch.wave_size)
    np.testing.assert_array_equal(out, np.full((16, 16), -3 * 200 * 5 + 7))


def check_thread_local(launch):
    """Each element is seen once, and each thread's change of its own reaches the product."""
    a, b = np.arange(256, dtype="f2").reshape(16, 16), numbers((16, 16), "f16")
    seen, out = np.zeros(256, "f2"), np.zeros((16, 16), "f4")
    launch(a, b, seen, out, block=launch.wave_size)
    np.testing.assert_array_equal(np.sort(seen), a.ravel())
    np.testing.assert_array_equal(out, 2 * ((2 * a.astype("f4")) @ (2 * b.astype("f4"))))


def doubled(name, source, kind, element, also=""):
    return f"""{name} = scf.for %i = %z to %count step %one iter_args(%m = {source}) -> ({kind}) {{
      %x = gpu.subgroup_mma_extract_thread_local %m[%i] : {kind} -> {element}
      {also}
      %y = arith.addf %x, %x : {element}
      %n = gpu.subgroup_mma_insert_thread_local %y, %m[%i] : {element}, {kind} -> {kind}
      scf.yield %n : {kind}
    }}
    """


LEFT, RIGHT, HALVES = matrix("f16", "A"), matrix("f16", "B"), "memref<16x16xf16>"
STRIDED, VECTORS = "memref<3x16x24xf32, strided<[?, ?, 1], offset: ?>>", f"memref<80xvector<4xf32>, {LDS}>"
BYTES = matrix("si8", "A", 16, 5), matrix("ui8", "B", 5, 16)
NOTE = """%first = arith.muli %t, %count : index
      %at = arith.addi %first, %i : index
      memref.store %x, %seen[%at] : memref<256xf16>"""

ROWS = [
    products(
        "f16 and bf16, with sums of f32 or f16; any shape",
        Product((16, 16, 48), ("bf16", "bf16", "f32"), transposed="B"),
        Product((20, 8, 3), ("f16",) * 3, transposed="AC"),
    ),
    products("si8 and ui8, with sums of i32", Product((16, 16, 4), ("ui8", "ui8", "i32"), transposed="B")),
    products("f32 and f64", Product((16, 16, 4), ("f32",) * 3), Product((16, 16, 4), ("f64",) * 3)),
    *map(elementwise, ELEMENTWISE),
    Row(
        "gpu.subgroup_mma_elementwise",
        "extf, truncf",
        f"%half: {TILE}, %brain: {TILE}",
        ZERO + there_and_back("half", "") + there_and_back("brain", "{bf16}"),
        check_conversions,
    ),
    Row(
        ACCESSES,
        "any rank, strides, vectors, LDS; transposed",
        f"%source: {STRIDED}, %out: {TILE}",
        ZERO
        + f"%one = arith.constant 1 : index\n%lds = memref.alloc() : {VECTORS}\n"
        + load("%x", "%source", STRIDED, SUMS, 0, "%one, %one, %one")
        + store("%x", "%lds", VECTORS, SUMS, 5, "%one", ", transpose")
        + load("%y", "%lds", VECTORS, SUMS, 5, "%one")
        + store("%y", "%out", TILE, SUMS),
        check_memories,
    ),
    Row(
        "gpu.subgroup_mma_constant_matrix",
        "any",
        "%x: si8, %y: ui8, %out: memref<16x16xi32>",
        f"""{ZERO}%seven = arith.constant 7 : i32
        %a = gpu.subgroup_mma_constant_matrix %x : {BYTES[0]}
        %b = gpu.subgroup_mma_constant_matrix %y : {BYTES[1]}
        %c = gpu.subgroup_mma_constant_matrix %seven : {matrix("i32")}
        %d = gpu.subgroup_mma_compute %a, %b, %c : {BYTES[0]}, {BYTES[1]} -> {matrix("i32")}
        {store("%d", "%out", "memref<16x16xi32>", matrix("i32"))}""",
        check_constants,
    ),
    Row(
        "gpu.subgroup_mma_extract_thread_local gpu.subgroup_mma_insert_thread_local",
        "sizes that are multiples of 16",
        f"%left: {HALVES}, %right: {HALVES}, %seen: memref<256xf16>, %out: {TILE}",
        f"""{ZERO}%one = arith.constant 1 : index
        %all = arith.constant 256 : index
        %lanes = gpu.subgroup_size : index
        %count = arith.divui %all, %lanes : index
        {load("%a", "%left", HALVES, LEFT)}{load("%b", "%right", HALVES, RIGHT)}{load("%c", "%out", TILE, SUMS)}
        {doubled("%a2", "%a", LEFT, "f16", NOTE)}{doubled("%b2", "%b", RIGHT, "f16")}
        %d = gpu.subgroup_mma_compute %a2, %b2, %c : {LEFT}, {RIGHT} -> {SUMS}
        {doubled("%d2", "%d", SUMS, "f32")}{store("%d2", "%out", TILE, SUMS)}""",
        check_thread_local,
    ),
]
