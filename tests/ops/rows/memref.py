"""The memref ops."""

import numpy as np
from ops.rows._threads import Case, View, refused, row_of
from ops.table import Row

MATRIX, LOOSE = "memref<4x6xi32>", "memref<?x?xi32, strided<[?, ?], offset: ?>>"
LOOSE_VIEW = {"a": View([4, 6], [2, 9], 5)}
LDS, PRIVATE, GLOBAL = (f"#gpu.address_space<{name}>" for name in ("workgroup", "private", "global"))


def viewed(source, op, view, indices, reference, given=None):
    """Loads one element of the view that `op` makes."""
    return Case(
        f"{source} -> i32",
        f"%v = memref.{op}\n%r = memref.load %v[{indices}] : {view}",
        reference,
        given or {"a": View([4, 6], [6, 1])},
    )


def loose(op, view, indices, reference):
    return viewed(LOOSE, op, view, indices, reference, LOOSE_VIEW)


def scratch(op, space="", attributes="", size="4", operands=""):
    """Each trip of a loop makes a buffer, and passes a sum on through it."""
    kind = f"memref<{size}xi32{', ' if space else ''}{space}>"
    free = f"memref.dealloc %m : {kind}" if op == "alloc" else ""
    body = f"""%r = scf.for %i = %c0 to %t step %c1 iter_args(%sum = %a) -> i32 {{
      %m = memref.{op}({operands}) {attributes} : {kind}
      memref.store %sum, %m[%t] : {kind}
      %j = arith.minui %t, %c9 : index
      %x = memref.load %m[%j] : {kind}
      {free}
      %next = arith.addi %x, %a : i32
      scf.yield %next : i32
    }}"""
    return Case("i32 -> i32", body, lambda t, a: a * (t + 1))


def kept_in_table(cell, kind):
    """Four buffers are made in a loop and read after it."""
    body = f"""%table = memref.alloca() : memref<4x{kind}>
    scf.for %i = %c0 to %c4 step %c1 {{
      %cell = memref.alloc() : {cell}
      %x = arith.index_cast %i : index to i32
      memref.store %x, %cell[] : {cell}
      %kept = memref.cast %cell : {cell} to {kind}
      memref.store %kept, %table[%i] : memref<4x{kind}>
    }}
    %own = memref.load %table[%t] : memref<4x{kind}>
    %ranked = memref.cast %own : {kind} to {cell}
    %r = memref.load %ranked[] : {cell}"""
    return " -> i32", body


CARRIED = f"""%first = memref.alloc() : memref<i32, {LDS}>
%last = scf.for %i = %c0 to %t step %c1 iter_args(%old = %first) -> memref<i32, {LDS}> {{
  %new = memref.alloc() : memref<i32, {LDS}>
  memref.store %a, %new[] : memref<i32, {LDS}>
  memref.copy %old, %new : memref<i32, {LDS}> to memref<i32, {LDS}>
  scf.yield %new : memref<i32, {LDS}>
}}
%r = memref.load %last[] : memref<i32, {LDS}>"""
CHOSEN = Case(
    "i1; i32 -> i32",
    """%m = scf.if %a -> memref<i32> {
      %one = memref.alloc() : memref<i32>
      memref.store %b, %one[] : memref<i32>
      scf.yield %one : memref<i32>
    } else {
      %other = memref.alloc() : memref<i32>
      %twice = arith.addi %b, %b : i32
      memref.store %twice, %other[] : memref<i32>
      scf.yield %other : memref<i32>
    }
    %r = memref.load %m[] : memref<i32>""",
    lambda t, a, b: b if a else 2 * b,
    {"a": [0, 1, 1, 0]},
)


def as_unsigned(choose):
    return lambda x, y: choose(x, y, key=lambda each: int(each) % 2**64)


INTEGER_ATOMICS = {
    "addi": np.add,
    "muli": np.multiply,
    "andi": np.bitwise_and,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
    "maxs": max,
    "mins": min,
    "maxu": as_unsigned(max),
    "minu": as_unsigned(min),
    "assign": lambda x, y: y,
}
FLOAT_ATOMICS = {
    "addf": np.add,
    "mulf": np.multiply,
    "maximumf": np.maximum,
    "minimumf": np.minimum,
    "maxnumf": np.fmax,
    "minnumf": np.fmin,
    "assign": lambda x, y: y,
}


def atomic(kind, element):
    combine, buffer = (INTEGER_ATOMICS if element[0] == "i" else FLOAT_ATOMICS)[kind], f"memref<4x{element}>"

    def reference(t, a, b):
        old, a[t] = a[t], combine(a[t], b)
        return old

    given = {"a": [1, np.nan, -2, 3], "b": [np.nan, 2, 1, -np.inf]} if kind[0] == "m" and element[0] != "i" else {}
    body = f"%r = memref.atomic_rmw {kind} %b, %a[%t] : ({element}, {buffer}) -> {element}"
    return Case(f"{buffer}; {element} -> {element}", body, reference, given)


def generic_atomic(element, add):
    """All threads change one element."""
    body = f"""%old = memref.generic_atomic_rmw %a[%c1] : memref<2x{element}> {{
    ^entry(%x: {element}):
      %y = arith.{add} %x, %b : {element}
      memref.atomic_yield %y : {element}
    }}"""
    return Case(f"memref<2x{element}>; {element}", body, lambda t, a, b: np.add.at(a, 1, b))


def copied(source, target, given):
    body = f"""%first = arith.cmpi eq, %t, %c0 : index
    scf.if %first {{ memref.copy %a, %b : {source} to {target} }}"""
    return Case(f"{source}; {target}", body, lambda t, a, b: np.copyto(b, a), given)


def swap(t, a):
    a[t, 1], a[t, 4] = a[t, 4], a[t, 1]


ACCESS = Case(
    LOOSE,
    f"""%x = memref.load %a[%t, %c1] {{nontemporal = true}} : {LOOSE}
    %y = memref.load %a[%t, %c4] {{alignment = 4}} : {LOOSE}
    memref.store %x, %a[%t, %c4] {{nontemporal = true}} : {LOOSE}
    memref.store %y, %a[%t, %c1] {{alignment = 4}} : {LOOSE}""",
    swap,
    LOOSE_VIEW,
)
BACKWARDS = "memref<4xi32, strided<[-1], offset: 5>>"
ROW, COLUMN = "memref<3xi32, strided<[?], offset: ?>>", "memref<2x2xi32, strided<[12, 3], offset: 7>>"
SUBVIEWS = [
    loose(f"subview %a[%t, 1][1, 3][1, 2] : {LOOSE} to {ROW}", ROW, "%c2", lambda t, a: a[t, 5]),
    viewed(MATRIX, f"subview %a[1, 1][2, 2][2, 3] : {MATRIX} to {COLUMN}", COLUMN, "%c1, %c1", lambda t, a: a[3, 4]),
    loose(f"subview %a[%c0, %t][%c2, %c2][%c3, %c2] : {LOOSE} to {LOOSE}", LOOSE, "%c1, %c1", lambda t, a: a[3, t + 2]),
]
NEGATIVE = viewed(
    MATRIX,
    f"reinterpret_cast %a to offset: [5], sizes: [4], strides: [-1] : {MATRIX} to {BACKWARDS}",
    BACKWARDS,
    "%t",
    lambda t, a: a[0, 5 - t],
)
SPLIT = "memref<?x?x3xi32, strided<[?, ?, ?], offset: ?>>"
SHIFTED, FLAT = "memref<?x6xi32, strided<[6, 1], offset: ?>>", "memref<?xi32, strided<[1], offset: ?>>"
SHIFTED_VIEW = {"a": View([4, 6], [6, 1], 3)}
METADATA = Case(
    f"{LOOSE} -> vector<5xindex>",
    f"""%part = memref.subview %a[%t, 2][1, 3][1, 1] : {LOOSE} to memref<1x3xi32, strided<[?, ?], offset: ?>>
    %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %a : {LOOSE} -> memref<i32>, index, index, index, index, index
    %same, %later, %rest:4 = memref.extract_strided_metadata %part : memref<1x3xi32, strided<[?, ?], offset: ?>> -> memref<i32>, index, index, index, index, index
    %moved = arith.subi %later, %offset : index
    %r = vector.from_elements %moved, %sizes#0, %sizes#1, %strides#0, %strides#1 : vector<5xindex>""",
    lambda t, a: [2 * t + 18, 4, 6, 2, 9],
    LOOSE_VIEW,
)
DIMS = [
    Case(
        f"{LOOSE} -> index",
        f"%i = arith.remui %t, %c2 : index\n%r = memref.dim %a, %i : {LOOSE}",
        lambda t, a: a.shape[t % 2],
        LOOSE_VIEW,
    ),
    Case(
        f"{MATRIX} -> index",
        f"%i = arith.remui %t, %c2 : index\n%r = memref.dim %a, %i : {MATRIX}",
        lambda t, a: a.shape[t % 2],
    ),
]
UNRANKED = Case(
    f"{MATRIX}; memref<5xi32> -> vector<2xindex>",
    f"""%x = memref.cast %a : {MATRIX} to memref<*xi32>
    %y = memref.cast %b : memref<5xi32> to memref<*xi32>
    %first = arith.cmpi eq, %t, %c0 : index
    %either = arith.select %first, %x, %y : memref<*xi32>
    %rank = memref.rank %either : memref<*xi32>
    %size = memref.dim %either, %c0 : memref<*xi32>
    %r = vector.from_elements %rank, %size : vector<2xindex>""",
    lambda t, a, b: [1, 5] if t else [2, 4],
)


def reshaped(result):
    body = f"""%shape = memref.alloca() : memref<2xindex>
    memref.store %c8, %shape[%c0] : memref<2xindex>
    memref.store %c3, %shape[%c1] : memref<2xindex>
    %v = memref.reshape %a(%shape) : ({MATRIX}, memref<2xindex>) -> {result}
    %r = memref.load %v[%t, %c2] : {result}"""
    return Case(f"{MATRIX} -> i32", body, lambda t, a: a.reshape(8, 3)[t, 2], {"a": View([4, 6], [6, 1])})


def through_space(space, op):
    """A buffer of the space, written through a generic pointer."""
    own = f"memref<4xi32, {space}>"
    body = f"""%m = memref.{op}() : {own}
    %flat = memref.memory_space_cast %m : {own} to memref<4xi32>
    memref.store %a, %flat[%t] : memref<4xi32>
    %r = memref.load %m[%t] : {own}"""
    return Case("i32 -> i32", body, lambda t, a: a)


ADDRESS = Case(
    f"{MATRIX} -> i32",
    f"""%address = memref.extract_aligned_pointer_as_index %a : {MATRIX} -> index
    %bytes = arith.muli %t, %c4 : index
    %sum = arith.addi %address, %bytes : index
    %number = arith.index_castui %sum : index to i64
    %pointer = llvm.inttoptr %number : i64 to !llvm.ptr
    %r = llvm.load %pointer : !llvm.ptr -> i32""",
    lambda t, a: a[0, t],
)
SCOPE = Case(
    "i32 -> i32",
    """%r = memref.alloca_scope -> i32 {
      %m = memref.alloca(%c5) : memref<?xi32>
      memref.store %a, %m[%t] : memref<?xi32>
      %odd = arith.trunci %a : i32 to i1
      scf.if %odd { %twice = arith.addi %a, %a : i32 memref.store %twice, %m[%t] : memref<?xi32> }
      %x = memref.load %m[%t] : memref<?xi32>
      memref.alloca_scope.return %x : i32
    }""",
    lambda t, a: a * (1 + a % 2),
)
GLOBALS = f"""memref.global "private" constant @primes : memref<4xi32> = dense<[2, 3, 5, 7]> {{alignment = 64}}
memref.global "private" @tile : memref<4xi32, {LDS}> = uninitialized"""
USES_GLOBALS = Case(
    " -> i32",
    f"""%primes = memref.get_global @primes : memref<4xi32>
    %tile = memref.get_global @tile : memref<4xi32, {LDS}>
    %x = memref.load %primes[%t] : memref<4xi32>
    memref.store %x, %tile[%t] : memref<4xi32, {LDS}>
    gpu.barrier
    %other = arith.subi %c3, %t : index
    %r = memref.load %tile[%other] : memref<4xi32, {LDS}>""",
    lambda t: [7, 5, 3, 2][t],
)
FILLED_LDS = f"""gpu.module @kernels {{
memref.global "private" @tile : memref<2xi32, {LDS}> = dense<[1, 2]>
gpu.func @main(%out: memref<2xi32, {GLOBAL}>) kernel {{
%tile = memref.get_global @tile : memref<2xi32, {LDS}>
memref.copy %tile, %out : memref<2xi32, {LDS}> to memref<2xi32, {GLOBAL}>
gpu.return
}}
}}"""
SWIZZLED = "memref<4x4xi32, affine_map<(i, j) -> (i, (i + j) mod 4)>>"


def padded(op, space):
    """The last element lies beyond the number of elements."""
    kind = f"memref<4x3xi32, strided<[5, 1], offset: 2>, {space}>"
    body = f"""%m = memref.{op}() : {kind}
    affine.for %i = 0 to 3 {{ memref.store %a, %m[%t, %i] : {kind} }}
    %j = arith.remui %t, %c3 : index
    %r = memref.load %m[%t, %j] : {kind}"""
    return Case("i32 -> i32", body, lambda t, a: a)


RECURSIVE = f"""func.func @recurse(%x: i32, %again: i1) -> i32 {{
  %m = memref.alloc() : memref<i32, {LDS}>
  memref.store %x, %m[] : memref<i32, {LDS}>
  scf.if %again {{ %no = arith.constant false %y = func.call @recurse(%x, %no) : (i32, i1) -> i32 }}
  %kept = memref.load %m[] : memref<i32, {LDS}>
  return %kept : i32
}}"""
DMA = f"{MATRIX}; memref<4x6xi32, 1>; memref<1xi32>"
HEAP = "a kernel has no heap"
ROWS = [
    row_of("memref.load memref.store", "any strides; nontemporal, alignment", ACCESS, NEGATIVE),
    row_of("memref.alloc memref.dealloc", "a static size; private, LDS", scratch("alloc"), scratch("alloc", PRIVATE, "{alignment = 64}"), scratch("alloc", LDS), scratch("alloc", "3")),
    refused("memref.alloc", "a dynamic size", "i32 -> i32", scratch("alloc", size="?", operands="%t").body, "cannot have a dynamic size"),
    row_of("memref.alloc", "leaves a branch", CHOSEN),
    refused("memref.alloc", "in a loop, and stored in another buffer", *kept_in_table("memref<i32>", "memref<i32>"), HEAP),
    refused("memref.alloc", "in a loop, and stored without its rank", *kept_in_table("memref<i32>", "memref<*xi32>"), HEAP),
    refused("memref.alloc", "LDS that a loop hands to its next trip", "i32 -> i32", CARRIED, "in use the next time"),
    refused("memref.alloc", "LDS in a function that calls itself", "i32; i1 -> i32", "%r = func.call @recurse(%a, %b) : (i32, i1) -> i32", "in use the next time", beside=RECURSIVE),
    row_of("memref.alloc memref.alloca", "strides and an offset", padded("alloc", LDS), padded("alloca", PRIVATE)),
    refused("memref.alloca", "any other layout", "i32 -> i32", f"%m = memref.alloca() : {SWIZZLED}\nmemref.store %a, %m[%t, %t] : {SWIZZLED}\n%r = memref.load %m[%t, %c0] : {SWIZZLED}", "more than strides"),
    refused("memref.alloca", "handed to a loop's next trip", "i32 -> i32", CARRIED.replace(f", {LDS}", "").replace("alloc(", "alloca("), "ends with its trip"),
    row_of("memref.alloca", "a static size; private, LDS", scratch("alloca"), scratch("alloca", PRIVATE, "{alignment = 64}"), scratch("alloca", LDS), scratch("alloca", "5")),
    row_of("memref.alloca", "a dynamic size", Case("i32 -> i32", "%n = arith.addi %t, %c1 : index\n%m = memref.alloca(%n) : memref<?xi32>\nmemref.store %a, %m[%t] : memref<?xi32>\n%j = arith.minui %t, %c9 : index\n%r = memref.load %m[%j] : memref<?xi32>", lambda t, a: a)),
    row_of("memref.alloca_scope memref.alloca_scope.return", "with branches inside", SCOPE),
    refused("memref.realloc", "", "memref<4xi32> -> i32", "%m = memref.realloc %a : memref<4xi32> to memref<8xi32>\n%r = memref.load %m[%t] : memref<8xi32>", HEAP),
    row_of("memref.atomic_rmw", "every kind; i32, f32", *(atomic(kind, "i32") for kind in INTEGER_ATOMICS), *(atomic(kind, "f32") for kind in FLOAT_ATOMICS)),
    row_of("memref.atomic_rmw", "other widths", atomic("addi", "i8"), atomic("maxs", "i16"), atomic("minu", "i64"), atomic("addf", "f16"), atomic("maximumf", "bf16"), atomic("minnumf", "f64"), atomic("mulf", "f16")),
    row_of("memref.generic_atomic_rmw memref.atomic_yield", "integers, floats", generic_atomic("i32", "addi"), generic_atomic("i8", "addi"), generic_atomic("f32", "addf"), generic_atomic("f16", "addf"), generic_atomic("f64", "addf")),
    row_of("memref.copy", "any strides", copied(LOOSE, MATRIX, LOOSE_VIEW), copied(MATRIX, LOOSE, {"b": LOOSE_VIEW["a"]}), copied("memref<f32>", "memref<f32>", {"a": 3})),
    row_of("memref.subview", "constant and computed; dropped dimensions", *SUBVIEWS),
    row_of("memref.cast", "sizes, layouts", viewed(MATRIX, f"cast %a : {MATRIX} to {LOOSE}", LOOSE, "%t, %c2", lambda t, a: a[t, 2])),
    row_of("memref.cast memref.rank memref.dim", "unranked", UNRANKED),
    row_of("memref.dim", "a computed dimension", *DIMS),
    row_of("memref.reinterpret_cast", "computed and negative strides", NEGATIVE, viewed(MATRIX, f"reinterpret_cast %a to offset: [%t], sizes: [%c2, %c2], strides: [%c1, %c7] : {MATRIX} to {LOOSE}", LOOSE, "%c1, %c1", lambda t, a: a.flat[t + 8])),
    row_of("memref.expand_shape", "dynamic sizes and strides", loose(f"expand_shape %a [[0], [1, 2]] output_shape [%c4, %c2, 3] : {LOOSE} into {SPLIT}", SPLIT, "%t, %c1, %c2", lambda t, a: a[t, 5])),
    row_of("memref.collapse_shape", "a dynamic size and offset", viewed(SHIFTED, f"collapse_shape %a [[0, 1]] : {SHIFTED} into {FLAT}", FLAT, "%c9", lambda t, a: a[1, 3], SHIFTED_VIEW)),
    row_of("memref.reshape", "static and dynamic sizes", reshaped("memref<8x3xi32>"), reshaped("memref<?x?xi32>")),
    row_of("memref.transpose", "dynamic strides", loose(f"transpose %a (i, j) -> (j, i) : {LOOSE} to {LOOSE}", LOOSE, "%c5, %t", lambda t, a: a[t, 5])),
    row_of("memref.view", "a computed shift", viewed("memref<64xi8>", "view %a[%c8][%c3] : memref<64xi8> to memref<4x?xi32>", "memref<4x?xi32>", "%t, %c1", lambda t, a: a[8:].view(np.int32)[3 * t + 1], {"a": np.arange(64)})),
    row_of("memref.extract_strided_metadata", "of an argument and a view", METADATA),
    row_of("memref.memory_space_cast", "LDS and private memory to generic", through_space(LDS, "alloc"), through_space(PRIVATE, "alloca"), viewed(MATRIX, f"memory_space_cast %a : {MATRIX} to memref<4x6xi32, {GLOBAL}>", f"memref<4x6xi32, {GLOBAL}>", "%t, %c1", lambda t, a: a[t, 1])),
    row_of("memref.extract_aligned_pointer_as_index", "", ADDRESS),
    refused("memref.extract_aligned_pointer_as_index", "32-bit index", ADDRESS.signature, ADDRESS.body, "32", options={"index-bitwidth": 32}),
    row_of("memref.assume_alignment", "", viewed(MATRIX, f"assume_alignment %a, 4 : {MATRIX}", MATRIX, "%t, %c1", lambda t, a: a[t, 1])),
    row_of("memref.distinct_objects", "", Case(f"{MATRIX}; {MATRIX} -> i32", f"%x, %y = memref.distinct_objects %a, %b : {MATRIX}, {MATRIX}\n%r = memref.load %y[%t, %c1] : {MATRIX}", lambda t, a, b: b[t, 1])),
    row_of("memref.prefetch", "read, write; data, instr", Case(f"{MATRIX} -> i32", f"memref.prefetch %a[%t, %c1], read, locality<3>, data : {MATRIX}\nmemref.prefetch %a[%c0, %c1], write, locality<0>, instr : {MATRIX}\n%r = memref.load %a[%t, %c1] : {MATRIX}", lambda t, a: a[t, 1])),
    row_of("memref.global memref.get_global", "constant; uninitialized LDS", USES_GLOBALS, beside=GLOBALS),
    Row("memref.global", "LDS with a value", source=FILLED_LDS, on="", refusal="LDS"),
    refused("memref.dma_start", "", DMA, f"memref.dma_start %a[%c0, %c0], %b[%c0, %c0], %c4, %c[%c0] : {DMA.replace(';', ',')}", "use memref.copy"),
    refused("memref.dma_wait", "", DMA, "memref.dma_wait %c[%c0], %c4 : memref<1xi32>", "use memref.copy"),
]  # fmt: skip
