"""The vector ops that read and write buffers. Each thread has a plane of its own: %a[%t, ...]."""

import numpy as np
from ops.rows._threads import THREADS, Case, View, refused, row_of, shaped

PLANE = [THREADS, 5, 7]
# The layout in the type, and that of the array.
LAYOUTS = {
    "dense": ("", View(PLANE, [35, 7, 1])),
    "padded": (", strided<[?, 9, 1], offset: ?>", View(PLANE, [50, 9, 1], 3)),
    "strided": (", strided<[80, 15, 2], offset: 1>", View(PLANE, [80, 15, 2], 1)),
    "transposed": (", strided<[?, ?, ?], offset: ?>", View(PLANE, [40, 1, 5], 2)),
}


def on_plane(layout, others, result, body, reference, element="f32", **given):
    """%a is the buffer, and `{a}` in the body is its type. The reference gets the thread's plane."""
    text, view = LAYOUTS[layout]
    buffer = shaped(PLANE, element, "memref", text)
    signature = "; ".join([buffer, *others]) + (f" -> {result}" if result else "")
    return Case(
        signature, body.replace("{a}", buffer), lambda t, a, *rest: reference(a[t], *rest), {"a": view, **given}
    )


def window(plane, shape):
    """What a vector of this shape covers, from [1, 2]."""
    rows, columns = [1, 1, *shape][-2:]
    return plane[1 : 1 + rows, 2 : 2 + columns]


def load(layout, shape, attributes=""):
    kind = shaped(shape, "f32")
    return on_plane(
        layout, [], kind, f"%r = vector.load %a[%t, %c1, %c2] {attributes} : {{a}}, {kind}", lambda a: window(a, shape)
    )


def store(layout, shape, attributes=""):
    kind = shaped(shape, "f32")
    body = f"vector.store %b, %a[%t, %c1, %c2] {attributes} : {{a}}, {kind}"
    return on_plane(layout, [kind], "", body, lambda a, b: np.copyto(window(a, shape), b))


def masked(op, layout, shape, reference):
    mask, kind = shaped(shape, "i1"), shaped(shape, "f32")
    body = f"vector.{op} %a[%t, %c1, %c2], %b, %c : {{a}}, {mask}, {kind}"
    if op.endswith("load"):
        return on_plane(
            layout, [mask, kind], kind, f"%r = {body} into {kind}", lambda a, *rest: reference(window(a, shape), *rest)
        )
    return on_plane(layout, [mask, kind], "", body, lambda a, *rest: reference(window(a, shape), *rest))


def masked_load(part, mask, other):
    return np.where(mask, part, other)


def masked_store(part, mask, values):
    np.copyto(part, values, where=mask)


def expand(part, mask, other):
    for source, chosen, row in zip(part, np.atleast_2d(mask), np.atleast_2d(other), strict=True):
        row[chosen] = source[: chosen.sum()]
    return other


def compress(part, mask, values):
    for target, chosen, row in zip(part, np.atleast_2d(mask), np.atleast_2d(values), strict=True):
        target[: chosen.sum()] = row[chosen]


def indexed(op, layout, shape, index="i32"):
    """Indices from -2 to 4 count from column 2. One that the mask leaves out is far outside."""
    random, count = np.random.default_rng(3), int(np.prod(shape))
    mask = random.random([THREADS, *shape]) < 0.7
    places = np.where(mask, np.reshape([random.permutation(7)[:count] - 2 for _ in range(THREADS)], mask.shape), 120)
    others = [shaped(shape, element) for element in (index, "i1", "f32")]
    body = f"vector.{op} %a[%t, %c1, %c2][%b], %c, %d : {{a}}, {', '.join(others)}"

    def gather(a, b, c, d):
        d[c] = a[1, 2 + b[c]]
        return d

    def scatter(a, b, c, d):
        a[1, 2 + b[c]] = d[c]

    if op == "gather":
        return on_plane(layout, others, others[2], f"%r = {body} into {others[2]}", gather, b=places, c=mask)
    return on_plane(layout, others, "", body, scatter, b=places, c=mask)


MASKED_GATHER = on_plane(
    "strided",
    ["vector<3xi1>", "vector<3xf32>", "vector<3xf32>"],
    "vector<3xf32>",
    """%at = arith.constant dense<[4, 0, 1]> : vector<3xindex>
    %own = arith.constant dense<[true, false, true]> : vector<3xi1>
    %read = vector.mask %b { vector.gather %a[%t, %c1, %c2][%at], %own, %c : {a}, vector<3xindex>, vector<3xi1>, vector<3xf32> into vector<3xf32> } : vector<3xi1> -> vector<3xf32>
    %r = arith.select %b, %read, %d : vector<3xi1>, vector<3xf32>""",
    lambda a, b, c, d: np.where(b, [a[1, 6], c[1], a[1, 3]], d),
)
# Masks that fold: the op then becomes a plain load or store.
FULL_MASKS = [
    on_plane(
        layout,
        ["vector<3xf32>"],
        "vector<3xf32>",
        """%all = arith.constant dense<true> : vector<3xi1>
        %steps = arith.constant dense<[0, 1, 2]> : vector<3xi32>
        %r = vector.gather %a[%t, %c1, %c2][%steps], %all, %b : {a}, vector<3xi32>, vector<3xi1>, vector<3xf32> into vector<3xf32>
        vector.scatter %a[%t, %c2, %c2][%steps], %all, %b : {a}, vector<3xi32>, vector<3xi1>, vector<3xf32>""",
        lambda a, b: (np.copyto(a[2, 2:5], b), a[1, 2:5])[1],
    )
    for layout in ("padded", "strided")
]


def transfer(op, layout, shape, axes, start=(1, 2), mask=None, inside=False, element="f32"):
    """`axes` has, for each dimension of the vector, "i", "j", or "0" to repeat. `mask` is "operand" or "around"."""
    kind, names = shaped(shape, element), [name for name in "ij" if name in axes]
    mask_kind = shaped([shape[axes.index(name)] for name in names] or [1], "i1")
    bounds = ", ".join(str(inside or name == "0").lower() for name in axes)
    attributes = f"{{permutation_map = affine_map<(t, i, j) -> ({', '.join(axes)})>, in_bounds = [{bounds}]}}"
    place, operand = f"%a[%t, %c{start[0]}, %c{start[1]}]", ", %c" if mask == "operand" else ""

    def pairs(a, chosen):
        """Each position in the vector that touches the plane, with its place there."""
        for position in np.ndindex(*shape):
            steps = dict(zip(axes, position, strict=True))
            at = (start[0] + steps.get("i", 0), start[1] + steps.get("j", 0))
            if (
                at[0] < a.shape[0]
                and at[1] < a.shape[1]
                and (chosen is None or chosen[tuple(steps[name] for name in names)])
            ):
                yield position, at

    def read(a, b, chosen=None):
        result = np.full(shape, b)
        for position, at in pairs(a, chosen):
            result[position] = a[at]
        return result

    def write(a, b, chosen=None):
        for position, at in pairs(a, chosen):
            a[at] = np.asarray(b)[position]

    masks = [mask_kind] if mask else []
    if op == "read":
        text = f"vector.transfer_read {place}, %b{operand} {attributes} : {{a}}, {kind}"
        text = f"vector.mask %c {{ {text} }} : {mask_kind} -> {kind}" if mask == "around" else text
        return on_plane(layout, [element, *masks], kind, f"%r = {text}", read, element)
    text = f"vector.transfer_write %b, {place}{operand} {attributes} : {kind}, {{a}}"
    text = f"vector.mask %c {{ {text} }} : {mask_kind}" if mask == "around" else text
    return on_plane(layout, [kind, *masks], "", text, write, element)


def transfers(op):
    return [
        transfer(op, "dense", [], ""),
        transfer(op, "dense", [2, 3], "ij", inside=True),
        transfer(op, "padded", [3, 4], "ij", (3, 5)),
        transfer(op, "strided", [4], "j", (1, 5)),
        transfer(op, "dense", [3], "i", (3, 1)),
        transfer(op, "transposed", [3, 2], "ji", (4, 5)),
        transfer(op, "transposed", [2, 2], "ij", inside=True),
    ]


def masked_transfers(op):
    return [
        transfer(op, "dense", [2, 3], "ij", (4, 5), "operand"),
        transfer(op, "padded", [3, 2], "ji", mask="around"),
        transfer(op, "strided", [3], "j", mask="around", inside=True),
        transfer(op, "transposed", [3], "i", (3, 1), "operand"),
    ]


REPEATS = [
    transfer("read", "dense", [2, 3], "0j", (1, 5)),
    transfer("read", "strided", [3, 2], "i0", (3, 1), "operand"),
    transfer("read", "padded", [3], "0"),
]
PASS_THROUGH = on_plane(
    "dense",
    ["f32", "vector<2x3xi1>", "vector<3x2x2xf32>"],
    "vector<3x2x2xf32>",
    """%r = vector.mask %c, %d {
      vector.transfer_read %a[%t, %c1, %c5], %b {permutation_map = affine_map<(t, i, j) -> (j, 0, i)>, in_bounds = [false, true, false]} : {a}, vector<3x2x2xf32>
    } : vector<2x3xi1> -> vector<3x2x2xf32>""",
    lambda a, b, c, d: np.where(c.T[:, None], np.vstack([a[1:3, 5:].T, [b, b]])[:, None], d),
)
OF_VECTORS = Case(
    "vector<3xf32>; vector<3xf32> -> vector<3xf32>",
    """%m = memref.alloca() : memref<2xvector<3xf32>>
    vector.store %a, %m[%c0] : memref<2xvector<3xf32>>, vector<3xf32>
    memref.store %b, %m[%c1] : memref<2xvector<3xf32>>
    %i = arith.remui %t, %c2 : index
    %r = vector.load %m[%i] : memref<2xvector<3xf32>>, vector<3xf32>""",
    lambda t, a, b: b if t % 2 else a,
)


def type_cast(shape):
    buffer, kind = shaped(shape, "f32", "memref"), shaped(shape, "f32")
    body = f"%whole = vector.type_cast %a : {buffer} to memref<{kind}>\n%r = memref.load %whole[] : memref<{kind}>"
    return Case(f"{buffer} -> {kind}", body, lambda t, a: a)


def in_space(space):
    """Every kind of access, to a buffer that the kernel makes."""
    buffer, lanes, mask = f"memref<4x8xf32, {space}>", "vector<4xf32>", "vector<4xi1>"
    body = f"""%m = memref.alloc() : {buffer}
    %at = arith.constant dense<[7, 5, 4, 6]> : vector<4xi32>
    vector.store %a, %m[%t, %c0] : {buffer}, {lanes}
    vector.transfer_write %a, %m[%t, %c4] : {lanes}, {buffer}
    vector.scatter %m[%t, %c0][%at], %c, %b : {buffer}, vector<4xi32>, {mask}, {lanes}
    vector.compressstore %m[%t, %c0], %c, %b : {buffer}, {mask}, {lanes}
    %x = vector.maskedload %m[%t, %c1], %c, %a : {buffer}, {mask}, {lanes} into {lanes}
    vector.maskedstore %m[%t, %c2], %c, %x : {buffer}, {mask}, {lanes}
    %y = vector.expandload %m[%t, %c3], %c, %b : {buffer}, {mask}, {lanes} into {lanes}
    %z = vector.gather %m[%t, %c0][%at], %c, %a : {buffer}, vector<4xi32>, {mask}, {lanes} into {lanes}
    %r = arith.addf %y, %z : {lanes}"""

    def reference(t, a, b, c):
        m, at = np.concatenate([a, a]), np.array([7, 5, 4, 6])
        m[at[c]] = b[c]
        m[: c.sum()] = b[c]
        np.copyto(m[2:6], m[1:5].copy(), where=c)
        return expand([m[3:]], c, b) + np.where(c, m[at], a)

    return Case(f"{lanes}; {lanes}; {mask} -> {lanes}", body, reference)


ALL = "vector.gather vector.scatter vector.maskedload vector.maskedstore vector.expandload vector.compressstore"
SPACES = [in_space("#gpu.address_space<workgroup>"), in_space("#gpu.address_space<private>")]
SHAPES = [("dense", [3]), ("padded", [2, 3]), ("strided", [3]), ("transposed", [2, 2])]
ROWS = [
    row_of("vector.load", "0-D to 2-D; padded rows", load("dense", []), load("dense", [3]), load("padded", [2, 3]), load("strided", [1])),
    row_of("vector.store", "0-D to 2-D; padded rows", store("dense", []), store("dense", [3]), store("padded", [2, 3]), store("strided", [1])),
    row_of("vector.load vector.store", "nontemporal, alignment", load("padded", [2, 3], "{nontemporal = true, alignment = 4}"), store("dense", [2, 2], "{nontemporal = true}")),
    row_of("vector.load vector.store", "a memref of vectors", OF_VECTORS),
    row_of("vector.maskedload", "1-D, 2-D; padded rows", *(masked("maskedload", *each, masked_load) for each in SHAPES[:2])),
    row_of("vector.maskedstore", "1-D, 2-D; padded rows", *(masked("maskedstore", *each, masked_store) for each in SHAPES[:2])),
    row_of("vector.expandload", "1-D, 2-D; padded rows", *(masked("expandload", *each, expand) for each in SHAPES[:2])),
    row_of("vector.compressstore", "1-D, 2-D; padded rows", *(masked("compressstore", *each, compress) for each in SHAPES[:2])),
    row_of("vector.gather", "1-D, 2-D; any strides; negative indices", *(indexed("gather", *each) for each in SHAPES), indexed("gather", "transposed", [3], "i8"), indexed("gather", "dense", [3], "index"), MASKED_GATHER),
    row_of("vector.scatter", "1-D, 2-D; any strides; negative indices", *(indexed("scatter", *each) for each in SHAPES), indexed("scatter", "transposed", [3], "i8"), indexed("scatter", "dense", [3], "index")),
    row_of("vector.gather vector.scatter", "constant masks and indices", *FULL_MASKS),
    row_of(ALL, "LDS, private memory", *SPACES),
    row_of(ALL, "32-bit index", *SPACES, indexed("gather", "strided", [3]), indexed("scatter", "padded", [3], "i64"), transfer("read", "padded", [3, 4], "ij", (3, 5)), options={"index-bitwidth": 32}),
    row_of("vector.transfer_read", "any strides and permutation; out of bounds", *transfers("read")),
    row_of("vector.transfer_read vector.mask", "masked; repeated dimensions", *masked_transfers("read"), *REPEATS, PASS_THROUGH),
    row_of("vector.transfer_write", "any strides and permutation; out of bounds", *transfers("write")),
    row_of("vector.transfer_write vector.mask", "masked", *masked_transfers("write")),
    row_of("vector.type_cast", "1-D; rows of a power of two", type_cast([4]), type_cast([3]), type_cast([3, 4])),
    refused("vector.type_cast", "other rows", type_cast([2, 3]).signature, type_cast([2, 3]).body, "pads each row"),
]  # fmt: skip
