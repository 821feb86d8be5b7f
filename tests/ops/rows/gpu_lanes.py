"""The gpu ops through which threads work together."""

import functools

import ml_dtypes
import numpy as np
from ops.table import Row

THREADS = 100
LDS = "#gpu.address_space<workgroup>"
DTYPES = {
    "i1": np.bool_,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "index": np.int64,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
}
MOVED = ["i1", "i8", "i16", "i32", "i64", "f8E5M2", "f16", "bf16", "f32", "f64"]
VECTORS = ["vector<2xf16>", "vector<4xi8>", "vector<2xi8>", "vector<4xf32>", "vector<2xi64>"]


def sample(kind):
    length, _, element = (
        kind.removeprefix("vector<").removesuffix(">").rpartition("x") if "<" in kind else ("", "", kind)
    )
    numbers = np.random.default_rng(5).integers(-3, 4, (THREADS, int(length)) if length else THREADS)
    return (numbers > 0 if element == "i1" else numbers).astype(DTYPES[element])


def row(op, form, cases, **more):
    """Each case is a type, text that makes %y_N of %x_N, and a function of all the %x and the wave size that gives all %y."""
    arguments = ", ".join(f"%m{k}: memref<{THREADS}x{kind}>" for k, (kind, _, _) in enumerate(cases))
    lines = []
    for k, (kind, text, _) in enumerate(cases):
        place = f"%m{k}[%t] : memref<{THREADS}x{kind}>"
        lines += [f"%x{k} = memref.load {place}", text.replace("_N", str(k)), f"memref.store %y{k}, {place}"]

    def check(launch):
        arrays = [sample(kind) for kind, _, _ in cases]
        launch(*arrays, block=THREADS)
        for array, (kind, text, meaning) in zip(arrays, cases, strict=True):
            right = np.array(meaning(sample(kind), launch.wave_size)).astype(array.dtype)
            np.testing.assert_array_equal(array.astype(float), right.astype(float), text)

    return Row(op, form, arguments, "\n".join(lines), check, **more)


def reduced(function, group_of):
    def meaning(x, wave):
        groups = group_of(np.arange(THREADS), wave)
        totals = {group: functools.reduce(function, x[groups == group]) for group in set(groups)}
        return [totals[group] for group in groups]

    return meaning


def unsigned(function):
    return lambda a, b: function(np.asarray(a).astype(np.uint64), np.asarray(b).astype(np.uint64)).astype(a.dtype)


ON_INTEGERS = {"add": np.add, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
ON_INTEGERS |= {"mul": np.multiply, "minsi": np.minimum, "maxsi": np.maximum}
ON_INTEGERS |= {"minui": unsigned(np.minimum), "maxui": unsigned(np.maximum)}
ON_FLOATS = {"add": np.add, "mul": np.multiply, "minnumf": np.fmin, "maxnumf": np.fmax}
ON_FLOATS |= {"minimumf": np.minimum, "maximumf": np.maximum}
REDUCTIONS = [("i32", *item) for item in ON_INTEGERS.items()] + [("f64", *item) for item in ON_FLOATS.items()]
REDUCTIONS += [(kind, "add", np.add) for kind in ("i8", "i64", "f16", "bf16", "f32")] + [("i1", "xor", np.logical_xor)]


def whole_block(thread, wave):
    return thread * 0


def by_wave(thread, wave):
    return thread // wave


def from_lane(origin_of, width):
    """A thread whose shuffle is not valid keeps its own value. The last wave has only four lanes."""

    def meaning(x, wave):
        lane = np.arange(THREADS) % wave
        origin = origin_of(lane)
        is_valid = (lane < width) & (origin >= 0) & (origin < width)
        return x[np.where(is_valid, np.arange(THREADS) - lane + origin, np.arange(THREADS))]

    return meaning


def where_valid(op, kind):
    return f"%o_N = arith.constant 1 : i32\n%w_N = arith.constant 4 : i32\n%s_N, %ok_N = {op} : {kind}\n%y_N = arith.select %ok_N, %s_N, %x_N : {kind}"


SHUFFLES = {"xor": lambda n: n ^ 1, "up": lambda n: n - 1, "down": lambda n: n + 1, "idx": lambda n: n * 0 + 1}
BY_REGION = "%y_N = gpu.all_reduce %x_N { ^bb(%a_N: i32, %b_N: i32): %c_N = arith.addi %a_N, %b_N : i32 gpu.yield %c_N : i32 } : (i32) -> i32"


def ballot(width):
    text = f"""%z_N = arith.constant 0 : i64
    %p_N = arith.cmpi sgt, %x_N, %z_N : i64
    %b_N = gpu.ballot %p_N : i{width}
    %y_N = arith.{"extui" if width < 64 else "bitcast" if width == 64 else "trunci"} %b_N : i{width} to i64"""

    def meaning(x, wave):
        bits = (x > 0).astype(np.uint64) << (np.arange(THREADS) % wave).astype(np.uint64)
        return reduced(np.add, by_wave)(bits, wave)

    return "i64", text, meaning


def through_lds(barrier, partner, partner_of):
    text = f"""%lds_N = memref.alloc() : memref<{THREADS}xi32, {LDS}>
    memref.store %x_N, %lds_N[%t] : memref<{THREADS}xi32, {LDS}>
    {barrier}
    %other_N = affine.apply affine_map<(t) -> ({partner})>(%t)
    %y_N = memref.load %lds_N[%other_N] : memref<{THREADS}xi32, {LDS}>"""
    return "i32", text, lambda x, wave: x[partner_of(np.arange(THREADS))]


ROWS = [
    row(
        "gpu.all_reduce",
        "every kind; i1 to i64, f16 to f64",
        [
            (kind, f"%y_N = gpu.all_reduce {name} %x_N {{}} : ({kind}) -> {kind}", reduced(function, whole_block))
            for kind, name, function in REDUCTIONS
        ],
    ),
    row(
        "gpu.all_reduce gpu.yield",
        "a region; uniform",
        [
            ("i32", BY_REGION, reduced(np.add, whole_block)),
            ("f32", "%y_N = gpu.all_reduce add %x_N uniform {} : (f32) -> f32", reduced(np.add, whole_block)),
        ],
    ),
    row(
        "gpu.subgroup_reduce",
        "every kind; i1 to i64, f16 to f64, vectors",
        [
            (kind, f"%y_N = gpu.subgroup_reduce {name} %x_N : ({kind}) -> {kind}", reduced(function, by_wave))
            for kind, name, function in REDUCTIONS + [(kind, "add", np.add) for kind in VECTORS[:2]]
        ],
    ),
    row(
        "gpu.subgroup_reduce",
        "clusters; uniform",
        [
            ("i32", "%y_N = gpu.subgroup_reduce add %x_N uniform : (i32) -> i32", reduced(np.add, by_wave)),
            (
                "i32",
                "%y_N = gpu.subgroup_reduce add %x_N cluster(size = 4, stride = 2) : (i32) -> i32",
                reduced(np.add, lambda thread, wave: thread & ~6),
            ),
        ],
    ),
    row(
        "gpu.subgroup_reduce",
        "a cluster of 64",
        [("i32", "%y_N = gpu.subgroup_reduce add %x_N cluster(size = 64) : (i32) -> i32", reduced(np.add, by_wave))],
        on="gcn* cdna* *-w64",
        refusal="spans 64 lanes",
    ),
    row(
        "gpu.shuffle",
        "xor, up, down, idx; i1 to i64, fp8 to f64, vectors",
        [
            ("i32", where_valid(f"gpu.shuffle {mode} %x_N, %o_N, %w_N", "i32"), from_lane(to, 4))
            for mode, to in SHUFFLES.items()
        ]
        + [
            (kind, where_valid("gpu.shuffle xor %x_N, %o_N, %w_N", kind), from_lane(SHUFFLES["xor"], 4))
            for kind in MOVED + VECTORS
        ],
    ),
    row(
        "gpu.rotate",
        "i1 to i64, fp8 to f64, vectors",
        [
            (kind, where_valid("gpu.rotate %x_N, 3, 4", kind), from_lane(lambda n: (n + 3) % 4, 4))
            for kind in MOVED + VECTORS
        ],
    ),
    row(
        "gpu.subgroup_broadcast",
        "first_active_lane; i1 to i64, index, fp8 to f64, vectors",
        [
            (kind, f"%y_N = gpu.subgroup_broadcast %x_N, first_active_lane : {kind}", reduced(lambda a, b: a, by_wave))
            for kind in [*MOVED, "index", *VECTORS]
        ],
    ),
    row(
        "gpu.subgroup_broadcast",
        "specific_lane; the same types",
        [
            (
                kind,
                f"%l_N = arith.constant 2 : i32\n%y_N = gpu.subgroup_broadcast %x_N, specific_lane %l_N : {kind}",
                lambda x, wave: x[np.arange(THREADS) // wave * wave + 2],
            )
            for kind in [*MOVED, "index", *VECTORS]
        ],
    ),
    row("gpu.ballot", "i64, i128", [ballot(64), ballot(128)]),
    row("gpu.ballot", "i32", [ballot(32)], on="* !gcn* !cdna* !*-w64", refusal="64"),
    row("gpu.ballot", "i16", [ballot(16)], on="", refusal="lanes"),
    row(
        "gpu.barrier",
        "workgroup or subgroup scope; memfence",
        [
            through_lds("gpu.barrier", "99 - t", lambda t: 99 - t),
            through_lds(f"gpu.barrier memfence [{LDS}]", "99 - t", lambda t: 99 - t),
            through_lds("gpu.barrier scope <subgroup>", "t floordiv 4 * 4", lambda t: t // 4 * 4),
        ],
    ),
    Row(
        "gpu.warp_execute_on_lane_0",
        "any",
        body='gpu.warp_execute_on_lane_0(%t)[32] { gpu.printf "x" }',
        on="",
        refusal="use an scf.if",
    ),
    Row("vector.print", "in a kernel", body="vector.print %t : index", on="", refusal="use gpu.printf"),
]
