"""The vector ops that only move elements, and those that make masks."""

import numpy as np
from ops.rows._threads import DTYPES, Case, parts, refused, row_of, shaped


def conversion(op, source, result, reference, extra="", arrow="to"):
    return Case(
        f"{source} -> {result}", f"%r = vector.{op} %a{extra} : {source} {arrow} {result}", lambda t, a: reference(a)
    )


def bitcast(source, result):
    return conversion("bitcast", source, result, lambda a: np.ascontiguousarray(a).view(DTYPES[parts(result)[1]]))


def broadcast(source, result):
    return conversion("broadcast", source, result, lambda a: np.broadcast_to(a, parts(result)[0]))


def transpose(shape, order, element="f32"):
    result = shaped([shape[axis] for axis in order], element)
    return conversion("transpose", shaped(shape, element), result, lambda a: a.transpose(order), f", {order}")


def at(position, t):
    return tuple(t % 2 if each == "%i" else each for each in position)


def extract(shape, position, element="f32"):
    source, rest = shaped(shape, element), shape[len(position) :]
    result = shaped(rest, element) if rest else element
    body = f"%i = arith.remui %t, %c2 : index\n%r = vector.extract %a[{', '.join(map(str, position))}] : {result} from {source}"
    return Case(f"{source} -> {result}", body, lambda t, a: a[at(position, t)])


def changed(array, where, values):
    array = np.array(array)
    array[where] = values
    return array


def insert(shape, position, element="f32"):
    whole, rest = shaped(shape, element), shape[len(position) :]
    item = shaped(rest, element) if rest else element
    body = f"%i = arith.remui %t, %c2 : index\n%r = vector.insert %a, %b[{', '.join(map(str, position))}] : {item} into {whole}"
    return Case(f"{item}; {whole} -> {whole}", body, lambda t, a, b: changed(b, at(position, t), a))


def extract_slice(shape, offsets, sizes):
    window = tuple(slice(start, start + size) for start, size in zip(offsets, sizes, strict=True))
    attributes = f" {{offsets = {offsets}, sizes = {sizes}, strides = {[1] * len(sizes)}}}"
    result = shaped(sizes + shape[len(sizes) :], "f16")
    return conversion("extract_strided_slice", shaped(shape, "f16"), result, lambda a: a[window], attributes)


def insert_slice(sizes, shape, offsets):
    lead = len(shape) - len(sizes)
    window = (*offsets[:lead], *(slice(start, start + size) for start, size in zip(offsets[lead:], sizes, strict=True)))
    part, whole = shaped(sizes, "i16"), shaped(shape, "i16")
    body = f"%r = vector.insert_strided_slice %a, %b {{offsets = {offsets}, strides = {[1] * len(sizes)}}} : {part} into {whole}"
    return Case(f"{part}; {whole} -> {whole}", body, lambda t, a, b: changed(b, window, a))


def shuffle(left, right, mask):
    a, b, result = shaped(left, "i32"), shaped(right, "i32"), shaped([len(mask), *left[1:]], "i32")
    body = f"%r = vector.shuffle %a, %b {mask} : {a}, {b}"
    return Case(
        f"{a}; {b} -> {result}", body, lambda t, a, b: np.concatenate([np.atleast_1d(a), np.atleast_1d(b)])[mask]
    )


def interleave(shape):
    half, whole = shaped(shape, "f16"), shaped([*shape[:-1], 2 * (shape or [1])[-1]], "f16")
    body = f"%r = vector.interleave %a, %b : {half} -> {whole}"
    return Case(f"{half}; {half} -> {whole}", body, lambda t, a, b: np.stack([a, b], axis=-1))


def deinterleave(shape):
    whole, half = shaped(shape, "i32"), shaped([*shape[:-1], shape[-1] // 2], "i32")
    body = f"%even, %odd = vector.deinterleave %a : {whole} -> {half}\n%r = arith.subi %even, %odd : {half}"
    return Case(f"{whole} -> {half}", body, lambda t, a: a[..., ::2] - a[..., 1::2])


def reversed_elements(shape):
    kind, names = shaped(shape, "f32"), [f"%e{number}" for number in range(int(np.prod(shape)))]
    body = f"{', '.join(names)} = vector.to_elements %a : {kind}\n%r = vector.from_elements {', '.join(names[::-1])} : {kind}"
    return Case(f"{kind} -> {kind}", body, lambda t, a: np.ravel(a)[::-1])


def box(shape, bounds):
    return np.all([places < bound for places, bound in zip(np.indices(shape or [1]), bounds, strict=True)], axis=0)


def constant_mask(shape, bounds):
    kind = shaped(shape, "i1")
    return Case(f" -> {kind}", f"%r = vector.constant_mask {bounds} : {kind}", lambda t: box(shape, bounds))


def create_mask(shape, bounds):
    """`bounds` has a list for each dimension, with a bound for each thread."""
    kind, names = shaped(shape, "i1"), "abc"[: len(bounds)]
    body = f"%r = vector.create_mask {', '.join('%' + name for name in names)} : {kind}"
    signature = "; ".join(["index"] * len(bounds)) + f" -> {kind}"
    return Case(signature, body, lambda t, *ends: box(shape, ends), dict(zip(names, bounds, strict=True)))


def step(length, element):
    kind = shaped([length], element)
    return Case(f" -> {kind}", f"%r = vector.step : {kind}", lambda t: np.arange(length))


NARROW = {"index-bitwidth": 32}
NARROW_STEPS = Case(
    " -> vector<5xi32>",
    """%s = vector.step : vector<5xindex>
    %ts = vector.broadcast %t : index to vector<5xindex>
    %sum = arith.addi %s, %ts : vector<5xindex>
    %m = vector.create_mask %t : vector<5xi1>
    %chosen = arith.select %m, %sum, %s : vector<5xi1>, vector<5xindex>
    %r = arith.index_cast %chosen : vector<5xindex> to vector<5xi32>""",
    lambda t: [k + t * (k < t) for k in range(5)],
)
SCALABLE = "no scalable vectors"
ROWS = [
    row_of(
        "vector.bitcast",
        "0-D to 2-D",
        bitcast("vector<f32>", "vector<i32>"),
        bitcast("vector<4xi8>", "vector<1xi32>"),
        bitcast("vector<2x3xi32>", "vector<2x6xi16>"),
        bitcast("vector<3xi64>", "vector<24xi8>"),
        Case("vector<16xi1> -> vector<2xi8>", "%r = vector.bitcast %a : vector<16xi1> to vector<2xi8>", lambda t, a: np.packbits(a, bitorder="little")),
    ),
    row_of(
        "vector.broadcast",
        "new and stretched dimensions",
        broadcast("f32", "vector<f32>"),
        broadcast("bf16", "vector<2x3xbf16>"),
        broadcast("vector<i8>", "vector<3xi8>"),
        broadcast("vector<3xi1>", "vector<2x3xi1>"),
        broadcast("vector<2x1xindex>", "vector<2x2x3xindex>"),
    ),
    row_of(
        "vector.shape_cast",
        "any shapes of one size",
        conversion("shape_cast", "vector<2x3xf32>", "vector<3x2xf32>", np.ravel),
        conversion("shape_cast", "vector<2x1x6xi8>", "vector<4x3xi8>", np.ravel),
        conversion("shape_cast", "vector<1x1xf64>", "vector<f64>", np.ravel),
    ),
    row_of("vector.transpose", "2-D, 3-D", transpose([2, 3], [1, 0]), transpose([2, 3, 2], [2, 0, 1], "i8"), transpose([1, 4], [1, 0], "i1")),
    row_of(
        "vector.extract",
        "constant and computed positions",
        *(extract([2, 3, 2], position) for position in ([1], ["%i"], [1, "%i"], ["%i", 2, "%i"])),
        extract([3], ["%i"], "i1"),
        extract([], []),
    ),
    row_of(
        "vector.insert",
        "constant and computed positions",
        *(insert([2, 3, 2], position) for position in ([1], ["%i"], [1, "%i"], ["%i", 2, "%i"])),
        insert([3], ["%i"], "i1"),
        insert([], []),
    ),
    row_of("vector.extract_strided_slice", "1-D to 3-D", extract_slice([7], [2], [3]), extract_slice([3, 4], [1, 1], [2, 3]), extract_slice([3, 2, 2], [1], [2])),
    row_of("vector.insert_strided_slice", "equal and lower ranks", insert_slice([3], [7], [2]), insert_slice([2, 2], [3, 4], [1, 1]), insert_slice([2, 2], [2, 3, 3], [1, 0, 1])),
    row_of("vector.shuffle", "0-D to 2-D; unequal lengths", shuffle([], [], [1, 0, 1]), shuffle([3], [3], [5, 0]), shuffle([2], [3], [4, 1, 2]), shuffle([2, 2], [1, 2], [2, 0])),
    row_of("vector.interleave", "0-D to 2-D", *map(interleave, ([], [3], [2, 2]))),
    row_of("vector.deinterleave", "1-D, 2-D", *map(deinterleave, ([2], [6], [2, 4]))),
    row_of("vector.to_elements vector.from_elements", "0-D to 2-D", *map(reversed_elements, ([], [3], [2, 3]))),
    row_of("vector.constant_mask", "0-D to 2-D", constant_mask([], [1]), constant_mask([5], [3]), constant_mask([3, 4], [2, 3])),
    row_of(
        "vector.create_mask",
        "0-D to 2-D; bounds that are negative or beyond 32 bits",
        create_mask([], [[-1, 0, 1, 2**32]]),
        create_mask([5], [[2, 2**32 + 1, 3 - 2**32, 2**31]]),
        create_mask([3, 4], [[2, 9, 3 - 2**32, 2**32], [3, 1, 2, 2**32]]),
    ),
    row_of("vector.step", "index, i32", step(5, "index"), step(3, "i32"), NARROW_STEPS),
    row_of("vector.step vector.create_mask", "32-bit index", NARROW_STEPS, options=NARROW),
    refused("vector.vscale", "", " -> index", "%r = vector.vscale", SCALABLE),
    refused("vector.load", "a scalable vector, as with any op", "memref<9xf32>", "%v = vector.load %a[%t] : memref<9xf32>, vector<[4]xf32>\nvector.store %v, %a[%c0] : memref<9xf32>, vector<[4]xf32>", SCALABLE),
    refused(
        "vector.scalable.insert vector.scalable.extract",
        "",
        "vector<4xf32> -> vector<4xf32>",
        "%z = ub.poison : vector<[4]xf32> %w = vector.scalable.insert %a, %z[0] : vector<4xf32> into vector<[4]xf32>\n"
        "%r = vector.scalable.extract %w[0] : vector<4xf32> from vector<[4]xf32>",
        SCALABLE,
    ),
    refused("vector.print", "in a kernel", "f32", "vector.print %a : f32", "works only on the host"),
]  # fmt: skip
