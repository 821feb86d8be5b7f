"""What reductions cost, by llvm-objdump's count, and their values for each way of lowering them."""

import functools
import random
import re

import numpy as np
import pytest
from running import loaded
from support import disassembly, kernel

# Each way in which values cross rows of lanes.
TARGETS = [("gfx803,gfx942,gfx950", 64), ("gfx1030,gfx1201", 64), ("gfx1100,gfx1250", 32)]
WAVE, BLOCK = "gpu.subgroup_reduce add %x", "gpu.all_reduce add %x uniform {}"
PARTIAL_AND_FULL = [("wave_None", "wave_64"), ("block_1000", "block_1024")] + [
    (f"{op}_{partial}", f"{op}_{full}")
    for op in ("wave", "block")
    for partial, full in [(24, 32), (48, 64), (100, 128)]
]
# Each value is x -> a * x + b, with a in the upper half. Composing them is associative, and shows any change of order.
COMPOSE = """gpu.all_reduce %x { ^bb(%f: i32, %g: i32):
  %half = arith.constant 16 : i32
  %low = arith.constant 65535 : i32
  %a = arith.shrui %g, %half : i32
  %b = arith.andi %f, %low : i32
  %upper = arith.subi %f, %b : i32
  %new_upper = arith.muli %upper, %a : i32
  %scaled = arith.muli %b, %a : i32
  %moved = arith.addi %scaled, %g : i32
  %new_b = arith.andi %moved, %low : i32
  %h = arith.ori %new_upper, %new_b : i32
  gpu.yield %h : i32 }"""


def compose(f, g):
    return (f >> 16) * (g >> 16) % 2**16 << 16 | (f * (g >> 16) + g) % 2**16


def function(name, reductions, threads=None, kind="i32", is_masked=False):
    """Row k of the array is reduced in place. With `is_masked`, only by the threads whose item in row 0 is odd."""
    memref = f"memref<{len(reductions)}x1024x{kind}>"
    lines = []
    for k, reduction in enumerate(reductions):
        lines += [f"%x{k} = affine.load %data[{k}, symbol(%t)] : {memref}"]
        lines += [f"%y{k} = {reduction.replace('%x', f'%x{k}')} : ({kind}) -> {kind}"]
        lines += [f"affine.store %y{k}, %data[{k}, symbol(%t)] : {memref}"]
    body = "\n".join(lines)
    if is_masked:
        first = f"%first = affine.load %data[0, symbol(%t)] : {memref}\n%odd = arith.trunci %first : {kind} to i1"
        body = f"{first}\nscf.if %odd {{\n{body}\n}}"
    known = f"attributes {{known_block_size = array<i32: {threads}, 1, 1>}}" if threads else ""
    return f"gpu.func @{name}(%data: {memref}) kernel {known} {{\n%t = gpu.thread_id x\n{body}\ngpu.return\n}}\n"


def module(functions):
    return f"gpu.module @kernels {{\n{''.join(functions)}}}\n"


def mnemonics(space, chip):
    """Of each kernel, without the padding after it."""
    parts = re.split(r"^\w+ <(\w+)>:$", disassembly(space.hsaco(chip)), flags=re.M)
    bodies = [text[: text.rindex("s_endpgm")] for text in parts[2::2]]
    return {name: re.findall(r"^\t(\S+)", body, re.M) for name, body in zip(parts[1::2], bodies, strict=True)}


def count(pattern, code):
    return sum(re.search(pattern, mnemonic) is not None for mnemonic in code)


@pytest.mark.parametrize(("chips", "wave"), TARGETS)
def test_costs(space, chips, wave):
    sizes = [None, 24, 32, 48, 64, 100, 128, 1000, 1024]
    functions = [function(f"wave_{n}", [WAVE], n, "f32") for n in sizes[:7]]
    functions += [function(f"block_{n}", [BLOCK], n, "f32") for n in sizes]
    functions += [function(f"as_{kind}", [WAVE], None, kind) for kind in ("i1", "i8", "i64", "f16", "bf16", "f64")]
    functions += [function("masked", [WAVE], is_masked=True), function("region", [COMPOSE], 32)]
    functions += [function("clusters", [f"{WAVE} cluster(size = 32)", f"{WAVE} cluster(size = 8, stride = 2)"])]
    space.compile(module(functions), chips, "--set", f"wave-size={wave}")
    for chip in chips.split(","):
        code = mnemonics(space, chip)
        for name, own in code.items():
            threads = name.removeprefix("block_")
            needs_lds = threads == "None" or (threads.isdigit() and int(threads) > wave)
            assert count("_dpp$", own) >= 4 and bool(count("^ds_", own)) == needs_lds, (chip, name)
            assert count("^s_barrier(_wait)?$", own) == needs_lds, (chip, name)
        for partial, full in PARTIAL_AND_FULL:
            # With no branch, each instruction runs once.
            assert not count("branch", code[partial] + code[full])
            assert len(code[partial]) <= 3 * len(code[full]), (chip, partial)
        assert len(code["block_None"]) <= 100 and len(code["masked"]) <= 80, chip
        assert count("^v_(dual_)?add_f32", code["wave_64"]) <= 6 and not count("^v_mov_b32_dpp", code["wave_64"])


@pytest.mark.parametrize(("chips", "wave"), TARGETS)
def test_every_cluster_with_whole_partial_and_scattered_waves(space, chips, wave):
    shapes = [(2**size, 2**stride) for size in range(1, 7) for stride in range(6) if 2 ** (size + stride) <= wave]
    reductions = [f"{WAVE} cluster(size = {size}, stride = {stride})" for size, stride in shapes]
    functions = [function("whole", reductions, 128), function("half", reductions, 96)]
    functions += [function("unknown", reductions), function("masked", reductions, is_masked=True)]
    launches = [("whole", 128), ("half", 96), ("masked", 128), *(("unknown", n) for n in (1, 7, 19, 33, 53, 75))]
    for kernels in loaded(space, module(functions), chips, "--set", f"wave-size={wave}"):
        for name, threads in launches:
            data = np.random.default_rng(threads).integers(1, 2**20, (len(shapes), 1024), np.int32)
            data[0, 64:] = data[0, 64:] & ~1 | (np.arange(64, 1024) < 91)  # the second wave64 has no gap
            given, thread = data.copy(), np.flatnonzero(data[0, :threads] & 1 | (name != "masked"))
            kernels.launch(name, data, block=threads)
            for before, after, (size, stride) in zip(given, data, shapes, strict=True):
                cluster = thread & ~((size - 1) * stride)
                right = (cluster[:, None] == cluster) @ before[thread]
                np.testing.assert_array_equal(after[thread], right, f"{name} {threads}: {size}, {stride}")


@pytest.mark.parametrize(("chips", "wave"), [("gfx942", 64), ("gfx1100", 32)])
def test_blocks_of_any_size_keep_thread_order(space, chips, wave):
    reductions, sizes = [COMPOSE, "gpu.all_reduce add %x {}"], [1, 21, 64, 100, 320, 449, 646, 1024]
    functions = [function(f"known_{n}", reductions, n) for n in sizes] + [function("unknown", reductions)]
    functions += [function(f"masked_{n}", reductions, n, is_masked=True) for n in (21, 320, None)]
    launches = [(name, n) for n in sizes for name in (f"known_{n}", "unknown", "masked_None")]
    (kernels,) = loaded(space, module(functions), chips)
    for name, threads in [*launches, ("masked_21", 21), ("masked_320", 320)]:
        data = np.random.default_rng(threads).integers(0, 2**32, (2, 1024), np.uint32) | 1 << 16
        data[0, 64:128] &= ~np.uint32(1)
        thread = np.flatnonzero(data[0, :threads] & 1 | (not name.startswith("masked")))
        given = data[:, thread].tolist()
        kernels.launch(name, data, block=threads)
        if len(thread):
            assert set(data[0, thread]) == {functools.reduce(compose, given[0])}, (name, threads)
            assert set(data[1, thread]) == {sum(given[1]) % 2**32}, (name, threads)


# Of two i32, as NumPy has them.
ARITHMETIC = {
    "addi": np.add,
    "subi": np.subtract,
    "muli": np.multiply,
    "andi": np.bitwise_and,
    "floordivsi": np.floor_divide,
    "divsi": lambda x, y: (x - np.fmod(x, y)) // y,
    "remsi": np.fmod,
    "divui": lambda x, y: (x.view("u4") // y.view("u4")).view("i4"),
    "remui": lambda x, y: (x.view("u4") % y.view("u4")).view("i4"),
}


def random_quotient(rng):
    """Steps from the thread id, each an op and a constant or a multiple of an argument or of the block id."""
    multiple = f"%{rng.choice(['n', 'block'])}_{rng.choice([32, 64, 192])}"
    steps = [(rng.choice(["addi", "subi"]), multiple)]
    steps += [(rng.choice(list(ARITHMETIC)), f"%c{rng.choice([1, 2, 64, 192])}") for _ in range(rng.randrange(2))]
    return [*steps, (rng.choice(["divsi", "divui", "floordivsi"]), f"%c{rng.choice([32, 64, 64, 192])}")]


def test_a_branch_counts_as_taken_by_whole_waves_only_if_it_is(space):
    """Each reduction says `uniform`, as code that is written for 32 lanes would."""
    rng, factors = random.Random(0), (1, 2, 32, 64, 192)
    quotients = [[("divui", "%c32")], *(random_quotient(rng) for _ in range(40))]
    memref = f"memref<{len(quotients)}x2x128xf32>"
    body = (
        "%b = gpu.block_id x\n%block = arith.index_cast %b : index to i32\n%id = arith.index_cast %t : index to i32\n"
    )
    for number in factors:
        body += f"%c{number} = arith.constant {number} : i32\n"
        body += "".join(f"%{name}_{number} = arith.muli %{name}, %c{number} : i32\n" for name in ("n", "block"))
    for k, steps in enumerate(quotients):
        last = "%id"
        for number, (name, operand) in enumerate([*steps, ("andi", "%c1")]):
            body += f"%v{k}_{number} = arith.{name} {last}, {operand} : i32\n"
            last = f"%v{k}_{number}"
        body += f"""%odd{k} = arith.cmpi eq, {last}, %c1 : i32
        scf.if %odd{k} {{
          %x = affine.load %data[{k}, symbol(%b), symbol(%t)] : {memref}
          %y = gpu.subgroup_reduce add %x uniform : (f32) -> f32
          affine.store %y, %data[{k}, symbol(%b), symbol(%t)] : {memref}
        }}\n"""
    source = kernel(f"%data: {memref}, %n: i32", body, "known_block_size = array<i32: 128, 1, 1>")
    (kernels,) = loaded(space, source, "gfx942")
    block, thread = np.mgrid[:2, :128].astype("i4")
    for n in (-1, 2):
        data = np.ones((len(quotients), 2, 128), "f4")
        kernels.launch("main", data, n, grid=2, block=128)
        bases = {"%c": 1, "%n_": n, "%block_": block}
        values = {f"{name}{factor}": 0 * thread + base * factor for name, base in bases.items() for factor in factors}
        for steps, sums in zip(quotients, data, strict=True):
            odd = functools.reduce(lambda x, step: ARITHMETIC[step[0]](x, values[step[1]]), steps, thread) & 1
            in_wave = odd.reshape(4, 64).sum(axis=1).repeat(64).reshape(2, 128)
            np.testing.assert_array_equal(sums, np.where(odd, in_wave, 1), f"{steps} for {n}")


def test_missing_lanes_do_not_show_in_special_values(space):
    floats = [("add", -0.0), ("mul", 1.0)]
    floats += [(kind, x) for kind in ("minnumf", "maxnumf", "minimumf", "maximumf") for x in (np.nan, np.inf, -np.inf)]
    integers = [(kind, x) for kind in ("and", "or", "minsi", "maxsi", "minui", "maxui") for x in (0, -1, 127, -128)]
    cases = {"f32": (floats, np.float32), "i8": (integers, np.int8)}
    functions = [
        function(f"of_{kind}", [f"gpu.subgroup_reduce {name} %x" for name, _ in rows], 69, kind)
        for kind, (rows, _) in cases.items()
    ]
    for kernels in loaded(space, module(functions), "gfx942,gfx1100"):
        for kind, (rows, dtype) in cases.items():
            data = np.array([[x] * 1024 for _, x in rows], dtype)
            right = data.tobytes()
            kernels.launch(f"of_{kind}", data, block=69)
            assert data.tobytes() == right


def test_a_second_barrier_only_where_a_wave_could_overtake(space):
    total = "%s = gpu.all_reduce add %v uniform {} : (i32) -> i32"
    loop = "%r = scf.for %i = %zero to %n step %one iter_args(%v = %x) -> i32 : i32 {{\n{}\nscf.yield {} : i32\n}}"
    jumps = f"""cf.br ^again(%x, %n : i32, i32)
    ^again(%v: i32, %left: i32): {total}
      %less = arith.subi %left, %one : i32
      %more = arith.cmpi sgt, %less, %zero : i32
      cf.cond_br %more, ^again(%s, %less : i32, i32), ^done(%s : i32)
    ^done(%r: i32):"""
    helper = f"func.func private @total(%v: i32) -> i32 attributes {{no_inline}} {{\n{total}\nreturn %s : i32\n}}"
    bodies = {
        "loop": loop.format(total, "%s"),
        "waits": loop.format(f"gpu.barrier\n{total}", "%s"),
        "unfenced": loop.format(f"gpu.barrier memfence []\n{total}", "%s"),
        "pair": loop.format(f"{total}\n%m = gpu.all_reduce maxsi %s uniform {{}} : (i32) -> i32", "%m"),
        "jumps": jumps,
        "calls": "%s = func.call @total(%x) : (i32) -> i32\n%r = func.call @total(%s) : (i32) -> i32",
    }
    start = (
        "%x = memref.load %data[%t] : memref<130xi32>\n%zero = arith.constant 0 : i32\n%one = arith.constant 1 : i32"
    )
    end = "memref.store %r, %data[%t] : memref<130xi32>"
    arguments = "%data: memref<130xi32>, %n: i32"
    sources = [kernel(arguments, f"{start}\n{body}\n{end}", "", helper, name, name) for name, body in bodies.items()]
    (kernels,) = loaded(space, "".join(sources), "gfx942")
    for name in bodies:
        data = np.arange(130, dtype=np.int32)
        kernels.launch(name, data, 2, block=130)  # the simulator would report a race
        assert set(data) == {130 * sum(range(130))}
        barriers = disassembly(space.hsaco("gfx942", module=name)).count("s_barrier")
        assert name == "calls" or barriers == (3 if name == "unfenced" else 2), name
