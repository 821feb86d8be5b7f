"""Subgroup indices, shuffles and reductions, lane by lane against NumPy."""

import functools
import re

import numpy as np
import pytest
from running import loaded, on_every_wave
from support import case, disassembly, kernel

INDICES = kernel(
    "%out: memref<4x256xi32>",
    """%y = gpu.thread_id y
    %z = gpu.thread_id z
    %dx = gpu.block_dim x
    %dy = gpu.block_dim y
    %n = affine.apply affine_map<(x, y, z)[a, b] -> (x + a * (y + b * z))>(%t, %y, %z)[%dx, %dy]
    %v0 = gpu.subgroup_id : index
    %v1 = gpu.num_subgroups : index
    %v2 = gpu.subgroup_size : index
    %v3 = gpu.lane_id
    """
    + "\n".join(
        f"%c{k} = arith.constant {k} : index\n%i{k} = arith.index_cast %v{k} : index to i32\n"
        f"memref.store %i{k}, %out[%c{k}, %n] : memref<4x256xi32>"
        for k in range(4)
    ),
    attributes="KNOWN",
)


@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("known", ["", "known_block_size = array<i32: 10, 5, 3>"])
def test_subgroup_indices(space, bits, known):
    source = INDICES.replace("KNOWN", known)
    for kernels in loaded(space, source, "gfx942,gfx1100,gfx1201", "--set", f"index-bitwidth={bits}"):
        out, n, wave = np.zeros((4, 256), np.int32), np.arange(150), kernels.wave_size
        kernels.launch("main", out, block=(10, 5, 3))
        np.testing.assert_array_equal(out[:, :150], [n // wave, [-(-150 // wave)] * 150, [wave] * 150, n % wave])
    assert ("get_local_size" in (space.out / "k/gfx942/02-device.mlir").read_text()) == (not known)


def test_subgroup_count_case(space):
    for kernels in loaded(space, case("subgroup-count"), "gfx803,gfx1250"):
        ids, counts = np.zeros(256, np.int64), np.zeros(256, np.int64)
        kernels.launch("main", ids, counts, block=(200,))
        assert list(ids[:200]) == [t // kernels.wave_size for t in range(200)]
        assert set(counts[:200]) == {-(-200 // kernels.wave_size)}


def test_shuffle_width_11_case(space):
    for kernels in on_every_wave(space, case("shuffle-width11")):
        out = np.zeros(64, np.int32)
        kernels.launch("main", out, block=(11,))
        assert list(out[:11]) == [2, 3, 0, 1, 6, 7, 4, 5, 10, -1, 8]


def shuffle_kernel(shuffles):
    lines = ["%x = arith.index_cast %t : index to i32", "%none = arith.constant -1 : i32"]
    for k, (mode, offset, width) in enumerate(shuffles):
        if mode == "rotate":
            lines.append(f"%y{k}, %ok{k} = gpu.rotate %x, {offset}, {width} : i32")
        else:
            lines += [f"%o{k} = arith.constant {offset} : i32", f"%w{k} = arith.constant {abs(width)} : i32"]
            lines.append(f"%y{k}, %ok{k} = gpu.shuffle {mode} %x, %o{k}, {f'%w{k}' if width > 0 else '%width'} : i32")
        lines += [f"%r{k} = arith.select %ok{k}, %y{k}, %none : i32", f"%k{k} = arith.constant {k} : index"]
        lines.append(f"memref.store %r{k}, %out[%k{k}, %t] : memref<?x64xi32>")
    return kernel("%out: memref<?x64xi32>, %width: i32", "\n".join(lines))


@pytest.mark.parametrize(
    ("chips", "wave", "promote"),
    [("gfx803,gfx950,gfx1030,gfx1100,gfx1201", 64, True), ("gfx1100,gfx1250", 32, True), ("gfx950,gfx1100", 64, False)],
)
def test_every_shuffle_mode_and_width(space, chips, wave, promote):
    dynamic = wave - 5  # a negative width in the list stands for this one, passed at run time
    shuffles = [
        (mode, offset, width)
        for mode in ("xor", "up", "down", "idx")
        for offset, width in [
            (1, wave),
            (16, wave),
            (wave // 2, wave),
            (wave - 3, wave),
            (3, 8),
            (17, 32),
            (5, -dynamic),
        ]
    ] + [("rotate", 1, 16), ("rotate", wave - 7, wave)]
    options = ["--set", f"wave-size={wave}", "--set", f"promote-shuffles={promote}".lower()]
    for kernels in loaded(space, shuffle_kernel(shuffles), chips, *options):
        out = np.zeros((len(shuffles), 64), np.int32)
        kernels.launch("main", out, dynamic, block=(wave,))
        for row, (mode, offset, width) in zip(out, shuffles, strict=True):
            lane = np.arange(abs(width))
            origin = {"xor": lane ^ offset, "up": lane - offset, "down": lane + offset, "idx": lane * 0 + offset}
            source = origin.get(mode, (lane + offset) % abs(width))
            expected = np.where((source >= 0) & (source < abs(width)), source, -1)
            np.testing.assert_array_equal(row[: abs(width)], expected, f"{mode} {offset} {width}")
            assert set(row[abs(width) : wave]) <= {-1}


@pytest.mark.parametrize(
    ("kind", "dtype", "count"),
    [("i8", "i1", 1), ("f16", "f2", 1), ("f64", "f8", 1), ("vector<3xi16>", "i2", 4), ("vector<4xf16>", "f2", 4)],
)
def test_shuffles_move_every_type_whole(space, kind, dtype, count):
    source = case("shuffle-xor16").replace("f32", kind)
    for kernels in loaded(space, source, "gfx942", "--set", "kernel-bare-ptr-calling-convention=true"):
        values = np.random.default_rng(1).uniform(-100, 100, (64, count)).astype(dtype)
        out = np.zeros_like(values)
        lanes = re.match(r"vector<(\d+)", kind)
        own = np.s_[:, : int(lanes[1])] if lanes else np.s_[:, 0]
        kernels.launch("main", values[own], out[own], block=64)
        np.testing.assert_array_equal(out[:, :3], values[np.arange(64) ^ 16, :3])


def test_instruction_choice_for_shuffles(space):
    space.compile(case("shuffle-xor16"), "gfx942,gfx950,gfx1100", "--set", "wave-size=64")
    for chip in ("gfx942", "gfx950", "gfx1100"):
        code = disassembly(space.hsaco(chip))
        assert "ds_swizzle_b32" in code and "permlane" not in code
    space.compile(case("shuffle-xor16").replace("constant 64", "constant 32"), "gfx1100")
    assert "ds_swizzle_b32" in disassembly(space.hsaco("gfx1100"))
    space.compile(case("shuffle-xor16").replace("constant 16", "constant 32"), "gfx942,gfx950")
    assert "v_permlane32_swap" in disassembly(space.hsaco("gfx950"))
    assert "permlane" not in disassembly(space.hsaco("gfx942"))
    space.compile(case("shuffle-xor16"), "gfx942", "--set", "promote-shuffles=false")
    assert "swizzle" not in (space.out / "k/gfx942/02-device.mlir").read_text()  # LLVM may still find it


def test_a_width_above_the_wave_says_how_to_get_wave64(space):
    error = space.compile(case("shuffle-xor16"), "gfx1100", status=1).err
    assert "k.mlir:10:20: error: gpu.shuffle spans 64 lanes" in error and "wave-size = 64" in error


def test_all_reduce_over_partial_waves(space):
    for kernels in on_every_wave(space, case("all-reduce-partial")):
        for threads in (1, 6, 38, 64):
            out = np.zeros(64, np.int32)
            kernels.launch("main", out, block=(threads,))
            assert set(out[:threads]) == {threads * (threads + 1) // 2}


def test_the_helper_catches_upstreams_wrong_all_reduce(space):
    (kernels,) = loaded(space, case("all-reduce-partial"), "gfx942", "--pipeline", "upstream")
    out = np.zeros(64, np.int32)
    kernels.launch("main", out, block=(6,))
    assert list(out[:6]) == [3] * 6


REDUCERS = {
    "i32": {"add": np.add, "mul": np.multiply, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
    | {"minsi": np.minimum, "maxsi": np.maximum}
    | {
        "minui": lambda a, b: min(a, b, key=lambda x: int(x) % 2**32),
        "maxui": lambda a, b: max(a, b, key=lambda x: int(x) % 2**32),
    },
    "f64": {"add": np.add, "minnumf": np.fmin, "maxnumf": np.fmax, "minimumf": np.minimum, "maximumf": np.maximum},
    "f16": {"add": np.add, "maxnumf": np.fmax},
    "i8": {"add": np.add},
}


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(("kind", "dtype"), [("i32", "i4"), ("f64", "f8"), ("f16", "f2"), ("i8", "i1")])
def test_every_reduction_op(space, kind, dtype):
    names, memref = list(REDUCERS[kind]), f"memref<?x2x100x{kind}>"
    lines = [f"%x = memref.load %in[%t] : memref<100x{kind}>"] + [
        f"%c{k} = arith.constant {k} : index" for k in range(9)
    ]
    for k, name in enumerate(names):
        lines.append(f"%a{k} = gpu.all_reduce {name} %x {{}} : ({kind}) -> {kind}")
        lines.append(f"%s{k} = gpu.subgroup_reduce {name} %x : ({kind}) -> {kind}")
        lines += [f"memref.store %{v}{k}, %out[%c{k}, %c{n}, %t] : {memref}" for n, v in enumerate("as")]
    for kernels in loaded(
        space, kernel(f"%in: memref<100x{kind}>, %out: {memref}", "\n".join(lines)), "gfx942,gfx1100"
    ):
        values = (np.random.default_rng(2).integers(-9, 9, 100) | 1).astype(dtype)
        out = np.zeros((len(names), 2, 100), dtype)
        kernels.launch("main", values, out, block=(100,))
        for (whole, by_wave), combine in zip(out, REDUCERS[kind].values(), strict=True):
            assert set(whole) == {functools.reduce(combine, values)}
            for first in range(0, 100, kernels.wave_size):
                wave = slice(first, first + kernels.wave_size)
                assert set(by_wave[wave]) == {functools.reduce(combine, values[wave])}


def reduction(body, attributes=""):
    load = "%x = memref.load %in[%t] : memref<?xi32>\n%zero = arith.constant 0 : i32\n%wanted = arith.cmpi sge, %x, %zero : i32\n"
    store = "\nmemref.store %r, %out[%t] : memref<?xi32>"
    return kernel("%in: memref<?xi32>, %out: memref<?xi32>", load + body + store, attributes)


def run(kernels, values):
    values = np.array(values, np.int32)
    out = np.zeros_like(values)
    kernels.launch("main", values, out, block=(len(values),))
    return out


@pytest.mark.parametrize(("size", "stride"), [(4, 1), (8, 4), (1, 1)])
def test_clusters(space, size, stride):
    source = reduction(f"%r = gpu.subgroup_reduce add %x cluster(size = {size}, stride = {stride}) : (i32) -> i32")
    values = np.arange(70) ** 2
    cluster = np.arange(70) & ~((size - 1) * stride)
    for kernels in on_every_wave(space, source):
        assert list(run(kernels, values)) == [values[cluster == own].sum() for own in cluster]


def test_a_cluster_that_spans_both_halves_of_a_wave64(space):
    source = reduction("%r = gpu.subgroup_reduce add %x cluster(size = 4, stride = 16) : (i32) -> i32")
    for kernels in loaded(space, source, "gfx950,gfx1030,gfx1100", "--set", "wave-size=64"):
        assert list(run(kernels, range(64))) == [4 * (t % 16) + 96 for t in range(64)]


def test_a_region_that_does_not_commute_over_a_large_block(space):
    first_nonzero = """%r = gpu.all_reduce %x uniform { ^bb(%a: i32, %b: i32):
      %z = arith.constant 0 : i32
      %empty = arith.cmpi eq, %a, %z : i32
      %pick = arith.select %empty, %b, %a : i32
      gpu.yield %pick : i32 } : (i32) -> i32"""
    source = reduction(first_nonzero, "known_block_size = array<i32: 512, 1, 1>")
    for kernels in loaded(space, source, "gfx942,gfx1100"):
        assert set(run(kernels, [0] * 301 + list(range(7, 218)))) == {7}


def test_reductions_in_a_loop_do_not_overtake_each_other(space):
    source = reduction("""%r = affine.for %i = 0 to 3 iter_args(%v = %x) -> i32 {
      %s = gpu.all_reduce add %v {} : (i32) -> i32
      %n = arith.addi %s, %x : i32
      affine.yield %n : i32 }""")
    values = expected = np.arange(130)
    for _ in range(3):
        expected = expected.sum() + values
    for kernels in loaded(space, source, "gfx942,gfx1100"):
        np.testing.assert_array_equal(run(kernels, values), expected)


def test_reductions_under_branches_that_only_some_threads_take(space):
    source = reduction("""%r = scf.if %wanted -> i32 {
      %twice = arith.addi %x, %x : i32
      %limit = arith.constant 50 : i32
      %small = arith.cmpi slt, %x, %limit : i32
      %inner = scf.if %small -> i32 {
        %s = gpu.all_reduce add %twice {} : (i32) -> i32
        %m = gpu.all_reduce maxsi %x {} : (i32) -> i32
        %both = arith.addi %s, %m : i32
        scf.yield %both : i32
      } else {
        %w = gpu.subgroup_reduce add %x : (i32) -> i32
        scf.yield %w : i32 }
      %own = arith.addi %inner, %twice : i32
      scf.yield %own : i32
    } else {
      %least = gpu.all_reduce minsi %x {} : (i32) -> i32
      scf.yield %least : i32 }""")
    values = np.concatenate([np.full(64, -3), np.random.default_rng(3).integers(-40, 90, 100)])
    small, large = (values >= 0) & (values < 50), values >= 50
    for kernels in on_every_wave(space, source):
        wave = np.arange(len(values)) // kernels.wave_size
        by_wave = [values[large & (wave == own)].sum() for own in wave]
        inner = np.where(small, 2 * values[small].sum() + values[small].max(), by_wave)
        np.testing.assert_array_equal(run(kernels, values), np.where(values >= 0, inner + 2 * values, values.min()))


def test_all_reduce_in_a_loop_that_threads_leave_apart_is_refused(space):
    source = reduction("""%c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %r = scf.for %i = %c0 to %t step %c1 iter_args(%v = %x) -> i32 {
      %s = gpu.all_reduce add %v {} : (i32) -> i32
      scf.yield %s : i32 }""")
    assert "k.mlir:10:12: error: gpu.all_reduce needs barriers" in space.compile(source, "gfx942", status=1).err


def test_subgroup_reduce_case_and_vectors(space):
    source = case("subgroup-reduce").replace("f32", "vector<2xf32>")
    for kernels in on_every_wave(space, source, "--set", "kernel-bare-ptr-calling-convention=true"):
        values = np.arange(128, dtype=np.float32).reshape(64, 2)
        out = np.zeros_like(values)
        kernels.launch("main", values, out, block=64)
        totals = values.reshape(-1, kernels.wave_size, 2).sum(axis=1)
        np.testing.assert_array_equal(out, totals.repeat(kernels.wave_size, axis=0))


def test_all_reduce_after_branches_have_joined(space):
    source = reduction("""cf.cond_br %wanted, ^keep, ^join(%zero : i32)
    ^keep: memref.store %zero, %out[%t] : memref<?xi32>
      cf.br ^join(%x : i32)
    ^join(%v: i32):
      %r = gpu.all_reduce add %v {} : (i32) -> i32""")
    for kernels in loaded(space, source, "gfx942,gfx1100"):
        assert set(run(kernels, range(-10, 60))) == {sum(range(60))}


def test_a_helper_with_gpu_ops_that_a_launch_calls(space):
    source = """func.func @total(%x: i32) -> i32 { %s = gpu.subgroup_reduce add %x : (i32) -> i32
      return %s : i32 }
    func.func @outer(%x: i32) -> i32 { %s = call @total(%x) : (i32) -> i32
      return %s : i32 }
    func.func @go(%m: memref<?xi32>, %n: index) {
      gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n) threads(%t, %h, %i) in (%j = %n, %k = %n, %l = %n) {
        %x = memref.load %m[%t] : memref<?xi32>
        %s = func.call @outer(%x) : (i32) -> i32
        memref.store %s, %m[%t] : memref<?xi32>
        gpu.terminator }
      return }"""
    (kernels,) = loaded(space, source, "gfx942")
    kernels.launch("go_kernel", values := np.arange(5, dtype="i4"), block=(5,))
    assert set(values) == {10}


def test_lanes_above_the_width_are_not_valid_and_exchange_within_their_own_group(space):
    for kernels in loaded(space, case("shuffle-valid"), "gfx942,gfx1030,gfx1100", "--set", "wave-size=64"):
        valid, moved = np.zeros((2, 2, 64), np.int32)
        kernels.launch("main", valid, moved, block=64)
        assert valid.tolist() == [[1] * 32 + [0] * 32, [0] + [1] * 31 + [0] * 32]
        assert moved.tolist() == [[0] * 32 + [32] * 32, [0, *range(31), 32, *range(32, 63)]]


def test_a_shuffled_word_can_be_a_factor_of_a_wide_product(space):
    """On gfx12, LLVM first merges the two into an instruction that does not exist."""
    body = """%x = memref.load %in[%t] : memref<?xi32>
    %two = arith.constant 2 : i32
    %width = arith.constant 32 : i32
    %y, %valid = gpu.shuffle xor %x, %two, %width : i32
    %a = arith.extui %x : i32 to i64
    %b = arith.extui %y : i32 to i64
    %product = arith.muli %b, %a : i64
    memref.store %product, %out[%t] : memref<?xi64>"""
    source = kernel("%in: memref<?xi32>, %out: memref<?xi64>", body, "known_block_size = array<i32: 32, 1, 1>")
    (kernels,) = loaded(space, source, "gfx1201", "--set", "promote-shuffles=false")
    given = np.arange(32, dtype=np.uint32) + 2**31
    kernels.launch("main", given, out := np.zeros(32, np.uint64), block=32)
    assert out.tolist() == [int(given[lane]) * int(given[lane ^ 2]) for lane in range(32)]
    assert re.search(r"v_mov_b32_dpp.*\n(.*\n)*.*v_mad_co_u64_u32 ", disassembly(space.hsaco("gfx1201")))
