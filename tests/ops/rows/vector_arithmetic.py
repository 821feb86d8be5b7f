"""The vector ops that combine elements: reductions, scans and products, with and without masks."""

import functools

import numpy as np
from ops.rows._threads import DTYPES, THREADS, Case, row_of, shaped


def unsigned(choose):
    return lambda x, y: choose(x, y, key=lambda each: int(each) % 2**64)


INTEGER_KINDS = {
    "add": lambda x, y: x ^ y if x.dtype == bool else x + y,
    "mul": np.multiply,
    "minsi": lambda x, y: x | y if x.dtype == bool else min(x, y),
    "maxsi": lambda x, y: x & y if x.dtype == bool else max(x, y),
    "minui": unsigned(min),
    "maxui": unsigned(max),
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
FLOAT_KINDS = {
    "add": np.add,
    "mul": np.multiply,
    "minnumf": np.fmin,
    "maxnumf": np.fmax,
    "minimumf": np.minimum,
    "maximumf": np.maximum,
}
KINDS = [(kind, "i32") for kind in INTEGER_KINDS] + [(kind, "f32") for kind in FLOAT_KINDS]


def combiner(kind, element):
    return (INTEGER_KINDS if element[0] == "i" else FLOAT_KINDS)[kind]


def with_specials(kind, shape):
    """A minimum or maximum of floats meets NaN in one thread, and only infinities in two others."""
    if not kind.endswith("f"):
        return {}
    values = np.random.default_rng(1).integers(-3, 4, [THREADS, int(np.prod(shape))]).astype(float)
    values[1, ::2], values[2], values[3] = np.nan, np.inf, -np.inf
    return {"a": values.reshape(THREADS, *shape)}


def case(operands, result, op, reference, mask=None, given=None):
    """`reference` gets the operands and then the mask. The first thread's mask is all false."""
    given = dict(given or {})
    if mask is None:
        return Case(
            f"{'; '.join(operands)} -> {result}", f"%r = {op}", lambda t, *values: reference(*values, True), given
        )
    name, kind = "abcd"[len(operands)], shaped(mask, "i1")
    given[name] = np.random.default_rng(2).random([THREADS, *mask]) < np.reshape(
        [0, 0.5, 0.5, 0.8], [-1] + [1] * len(mask)
    )
    body = f"%r = vector.mask %{name} {{ {op} }} : {kind} -> {result}"
    return Case(f"{'; '.join([*operands, kind])} -> {result}", body, lambda t, *values: reference(*values), given)


def folded(combine, start, values, mask, axes):
    result, mask = np.array(start), np.broadcast_to(mask, np.shape(values))
    for position in np.ndindex(np.shape(values)):
        kept = tuple(index for axis, index in enumerate(position) if axis not in axes)
        if mask[position]:
            result[kept] = combine(result[kept], values[position])
    return result


def reduction(kind, element, shape=(5,), masked=False):
    source, combine = shaped(shape, element), combiner(kind, element)
    op = f"vector.reduction <{kind}>, %a, %b : {source} into {element}"
    reference = lambda a, b, mask: folded(combine, b, np.asarray(a), mask, [0])  # noqa: E731
    return case([source, element], element, op, reference, list(shape) if masked else None, with_specials(kind, shape))


def plain_reduction(kind, element, flags=""):
    source = shaped([5], element)
    op = f"vector.reduction <{kind}>, %a {flags} : {source} into {element}"
    return case(
        [source], element, op, lambda a, _: functools.reduce(combiner(kind, element), a), given=with_specials(kind, [5])
    )


def masked_plain_reduction(kind, element):
    source = shaped([5], element)
    op = f"vector.reduction <{kind}>, %a : {source} into {element}"
    made = case(
        [source],
        element,
        op,
        lambda a, mask: functools.reduce(combiner(kind, element), a[mask]),
        [5],
        with_specials(kind, [5]),
    )
    made.given["b"][:, 2] = True
    return made


def multi_reduction(kind, element, shape, axes, masked=False):
    rest = [size for axis, size in enumerate(shape) if axis not in axes]
    source, result = shaped(shape, element), shaped(rest, element) if rest else element
    op = f"vector.multi_reduction <{kind}>, %a, %b {axes} : {source} to {result}"
    reference = lambda a, b, mask: folded(combiner(kind, element), b, a, mask, axes)  # noqa: E731
    return case([source, result], result, op, reference, shape if masked else None, with_specials(kind, shape))


def scan(kind, element, shape, axis, inclusive):
    source, start = shaped(shape, element), shaped(shape[:axis] + shape[axis + 1 :], element)
    combine = np.vectorize(lambda x, y: combiner(kind, element)(*np.array([x, y], DTYPES[element])), [DTYPES[element]])

    def reference(t, a, b):
        rows = list(np.moveaxis(a, axis, 0))
        sums = [rows[0] if inclusive else b]
        for row in rows[1:] if inclusive else rows[:-1]:
            sums.append(combine(sums[-1], row))
        return np.concatenate([np.moveaxis(np.array(sums), 0, axis).ravel(), np.ravel(sums[-1])])

    size, last = int(np.prod(shape)), int(np.prod(shape)) // shape[axis]
    flat, end, both = (shaped([length], element) for length in (size, last, size + last))
    body = f"""%all, %last = vector.scan <{kind}>, %a, %b {{inclusive = {str(inclusive).lower()}, reduction_dim = {axis}}} : {source}, {start}
    %flat = vector.shape_cast %all : {source} to {flat}
    %end = vector.shape_cast %last : {start} to {end}
    %r = vector.shuffle %flat, %end {list(range(size + last))} : {flat}, {end}"""
    return Case(f"{source}; {start} -> {both}", body, reference, with_specials(kind, shape))


SIZES = {"i": 2, "j": 3, "k": 4, "l": 2, "u": 1}


def contract(kind, element, formula, masked=False, wide=None, order=None):
    """`formula` is as for einsum. `order` is that of the iterators."""
    wide, (left, right, out) = wide or element, formula.replace("->", ",").split(",")
    letters = order or sorted(set(left + right))
    kinds = [
        shaped([SIZES[each] for each in part], of) if part else of
        for part, of in ((left, element), (right, element), (out, wide))
    ]
    maps = ", ".join(f"affine_map<({', '.join(letters)}) -> ({', '.join(part)})>" for part in (left, right, out))
    iterators = ", ".join('"parallel"' if each in out else '"reduction"' for each in letters)
    attributes = f"{{indexing_maps = [{maps}], iterator_types = [{iterators}], kind = #vector.kind<{kind}>}}"
    space = [SIZES[each] for each in letters]

    def reference(a, b, c, mask):
        result, a, b = np.array(c), a.astype(c.dtype), b.astype(c.dtype)
        for position in np.ndindex(*space):
            x, y, z = (tuple(position[letters.index(each)] for each in part) for part in (left, right, out))
            if np.broadcast_to(mask, space)[position]:
                result[z] = combiner(kind, wide)(result[z], a[x] * b[y])
        return result

    op = f"vector.contract {attributes} %a, %b, %c : {kinds[0]}, {kinds[1]} into {kinds[2]}"
    return case(
        kinds, kinds[2], op, reference, space if masked else None, with_specials(kind, [SIZES[each] for each in left])
    )


def outerproduct(kind, element, right=(3,), masked=False):
    a, b, c = shaped([2], element), shaped(right, element) if right else element, shaped([2, *right], element)
    op = f"vector.outerproduct %a, %b, %c {{kind = #vector.kind<{kind}>}} : {a}, {b}"
    reference = lambda a, b, c, mask: folded(combiner(kind, element), c, np.multiply.outer(a, b), mask, [])  # noqa: E731
    return case([a, b, c], c, op, reference, [2, *right] if masked else None, with_specials(kind, [2]))


def fma(shape, element):
    kind = shaped(shape, element)
    return case([kind] * 3, kind, f"vector.fma %a, %b, %c : {kind}", lambda a, b, c, _: a * b + c)


# Only one rounding leaves the square's last bit.
FUSED = case(
    ["vector<1xf32>"] * 2, "vector<1xf32>", "vector.fma %a, %a, %b : vector<1xf32>", lambda *_: 2.0**-24,
    given={"a": [[1 + 2.0**-12]] * THREADS, "b": [[-1 - 2.0**-11]] * THREADS},
)  # fmt: skip
OTHER_TYPES = [
    ("add", "f16"),
    ("maxnumf", "bf16"),
    ("minimumf", "f64"),
    ("mul", "i8"),
    ("maxui", "i64"),
    ("add", "index"),
    ("or", "i1"),
    ("add", "i1"),
]
FORMULAS = ["ik,kj->ij", "ki,jk->ji", "ik,k->i", "k,k->", "lik,lkj->lij", "ikl,lk->i", "iu,uj->ij", "ik,ik->i"]
SHAPES = [([2, 3], [0]), ([2, 3], [1]), ([2, 3], [0, 1]), ([2, 3, 2], [0, 2]), ([1, 3], [0]), ([4], [0]), ([2, 2], [])]


def spread(choices):
    """Each kind with one of the choices, in turn."""
    return [(kind, element, choices[number % len(choices)]) for number, (kind, element) in enumerate(KINDS)]


ROWS = [
    row_of("vector.reduction", "every kind, with an accumulator", *(reduction(*each) for each in KINDS + OTHER_TYPES), reduction("add", "f32", ())),
    row_of("vector.reduction", "every kind, with none; fastmath", *(plain_reduction(*each) for each in KINDS), plain_reduction("add", "f32", "fastmath<reassoc>")),
    row_of("vector.reduction vector.mask vector.yield", "every kind, masked", *(reduction(*each, masked=True) for each in KINDS), *(masked_plain_reduction(*each) for each in KINDS)),
    row_of("vector.multi_reduction", "every kind; any dimensions", *(multi_reduction(kind, element, *how) for kind, element, how in spread(SHAPES))),
    row_of("vector.multi_reduction vector.mask", "every kind, masked", *(multi_reduction(kind, element, *how, masked=True) for kind, element, how in spread(SHAPES))),
    row_of("vector.scan", "every kind; inclusive, exclusive", *(scan(kind, element, *how) for kind, element, how in spread([([4], 0, True), ([2, 3], 0, False), ([2, 3], 1, True), ([3], 0, False), ([2, 2, 2], 1, False)]))),
    row_of("vector.contract", "any indexing maps", *(contract("add", "f32", formula) for formula in FORMULAS), contract("add", "i32", "ik,kj->ij", order="kji")),
    row_of("vector.contract", "every kind, to a scalar", *(contract(kind, element, formula) for kind, element, formula in spread(["k,k->", "il,li->"]))),
    row_of("vector.contract", "every kind, to a vector", *(contract(kind, element, formula) for kind, element, formula in spread(FORMULAS[:3] + FORMULAS[4:]))),
    row_of("vector.contract", "a wider result", contract("add", "f16", "ik,kj->ij", wide="f32"), contract("add", "i8", "k,k->", wide="i32"), contract("maxnumf", "bf16", "ik,k->i", wide="f32")),
    row_of("vector.contract vector.mask", "masked", *(contract("add", "f32", formula, masked=True) for formula in FORMULAS), contract("minui", "i8", "k,k->", masked=True, wide="i32")),
    row_of("vector.outerproduct", "every kind; a vector or a scalar", *(outerproduct(kind, element, right) for kind, element, right in spread([(3,), ()]))),
    row_of("vector.outerproduct vector.mask", "masked", outerproduct("add", "f32", masked=True), outerproduct("maxsi", "i32", (), masked=True)),
    row_of("vector.fma", "0-D to 2-D; one rounding", fma([], "f32"), fma([3], "f16"), fma([2, 2], "f64"), fma([2], "bf16"), FUSED),
]  # fmt: skip
