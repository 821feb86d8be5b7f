"""scf.forall and scf.parallel with a GPU mapping. Each iteration adds atomically, so one that runs twice shows."""

import numpy as np
import pytest
from running import loaded
from support import case, kernel

CHIPS = "gfx942,gfx1100"
CONSTANTS = "%one = arith.constant 1 : i32\n" + "".join(f"%c{n} = arith.constant {n} : index\n" for n in range(8))
COUNTS = "memref<?x?x?xi32>"


def count(i="%c0", j="%c0", k="%c0", name="%old"):
    return f"{name} = memref.atomic_rmw addi %one, %out[{i}, {j}, {k}] : (i32, {COUNTS}) -> i32"


def forall(indices, sizes, mapping, body):
    entries = ", ".join(f"#gpu.{entry}" for entry in mapping.split())
    return f"scf.forall ({indices}) in ({sizes}) {{\n{body}\n}} {{mapping = [{entries}]}}"


def parallel(indices, ends, processors, body, starts=None, steps=None):
    rank = len(processors.split())
    entries = ", ".join(
        f"#gpu.loop_dim_map<processor = {name}, map = (d0) -> (d0), bound = (d0) -> (d0)>"
        for name in processors.split()
    )
    starts, steps = starts or ", ".join(["%c0"] * rank), steps or ", ".join(["%c1"] * rank)
    return f"scf.parallel ({indices}) = ({starts}) to ({ends}) step ({steps}) {{\n{body}\n}} {{mapping = [{entries}]}}"


def in_kernel(body, attributes="", beside=""):
    return kernel(f"%out: {COUNTS}, %n: index", CONSTANTS + body, attributes, beside)


def on_host(body, name="main"):
    return f"func.func @{name}(%out: {COUNTS}, %n: index) {{\n{CONSTANTS}{body}\nreturn\n}}\n"


EACH = count("%i", "%j", "%k")
# Each counts every place of a 3 x 5 x n array once.
OVER_THREADS = [
    forall("%i, %j, %k", "3, 5, %n", "thread<z> thread<y> thread<x>", EACH),
    forall("%i, %j, %k", "3, 5, %n", "thread<linear_dim_0> thread<linear_dim_2> thread<linear_dim_1>", EACH),
    f"scf.for %i = %c0 to %c3 step %c1 {{ {forall('%j, %k', '5, %n', 'thread<x> thread<z>', EACH)} }}",
    forall("%i, %j", "3, 5", "thread<y> thread<z>", forall("%k", "%n", "thread<x>", EACH)),
    forall("%i, %j", "3, 5", "thread<y> thread<x>", forall("%k", "%n", "thread<x>", EACH)),
    forall("%i, %j, %k", "3, 5, %n", "warp<z> warp<y> warp<x>", EACH),
    forall("%i, %j", "3, 5", "warp<linear_dim_1> warp<linear_dim_0>", forall("%k", "%n", "lane<linear_dim_0>", EACH)),
    forall("%i, %j", "3, 5", "warpgroup<y> warpgroup<x>", forall("%k", "%n", "thread<x>", EACH)),
    parallel("%i, %j, %k", "%c3, %c5, %n", "sequential thread_y thread_x", EACH),
]
OVER_BLOCKS = [
    forall("%i, %j, %k", "3, 5, %n", "block<z> block<x> block<y>", EACH),
    forall("%i, %j", "3, 5", "block<linear_dim_1> block<linear_dim_0>", forall("%k", "%n", "thread<x>", EACH)),
    forall("%i", "3", "block<y>", forall("%j", "5", "block<x>", forall("%k", "%n", "lane<linear_dim_0>", EACH))),
    forall("%i", "3", "block<x>", forall("%j", "5", "warp<x>", forall("%k", "%n", "lane<linear_dim_0>", EACH))),
    parallel("%i, %j, %k", "%c3, %c5, %n", "thread_x sequential block_x", EACH),
    parallel("%i, %j", "%c3, %c5", "block_y block_x", parallel("%k", "%n", "thread_x", EACH)),
]


def test_each_iteration_runs_once_whatever_the_launch(space):
    loops = OVER_THREADS + OVER_BLOCKS
    source = "".join(in_kernel(loop).replace("@kernels", f"@m{number}") for number, loop in enumerate(loops))
    for kernels in loaded(space, source, CHIPS):
        for number, loop in enumerate(loops):
            for grid, block in [(1, 1), (4, 100), ((2, 3, 2), (7, 3, 5))]:
                out = np.zeros((3, 5, 37), np.int32)
                kernels.launch(f"m{number}::main", out, 37, grid=grid if loop in OVER_BLOCKS else 1, block=block)
                assert (out == 1).all(), (loop, grid, block)


def test_a_loop_on_the_host_becomes_a_launch(space):
    loops = OVER_THREADS + OVER_BLOCKS
    source = "".join(on_host(loop, f"f{number}") for number, loop in enumerate(loops))
    for kernels in loaded(space, source, CHIPS):
        for number, loop in enumerate(loops):
            for n in (37, 0):
                out = np.zeros((3, 5, 37), np.int32)
                kernels.call(f"f{number}", out, n)
                assert (out == bool(n)).all(), loop
    assert len(space.manifest()["kernels"]["k"]["targets"]["gfx942"]["modules"]) == len(loops)


def test_the_launch_has_the_loops_sizes_and_each_thread_its_own_iteration(space):
    ids = """%t = gpu.thread_id x
    %b = gpu.block_id x
    %threads = gpu.block_dim x
    %blocks = gpu.grid_dim x
    """ + "\n".join(
        f"%v{k} = arith.index_cast {name} : index to i32\nmemref.store %v{k}, %out[%c{k}, %i, %j] : {COUNTS}"
        for k, name in enumerate(["%t", "%b", "%threads", "%blocks"])
    )
    for kernels in loaded(space, on_host(forall("%i", "8", "block<x>", forall("%j", "32", "thread<x>", ids))), CHIPS):
        out = np.zeros((4, 8, 32), np.int32)
        kernels.call("main", out, 0)
        blocks, threads = np.indices((8, 32))
        np.testing.assert_array_equal(out, [threads, blocks, threads * 0 + 32, threads * 0 + 8])


def test_forall_mapped_case(space):
    for kernels in loaded(space, case("forall-mapped"), CHIPS):
        kernels.launch("main", out := np.zeros(128, np.int32), block=128)
        assert (out == 1).all()


def test_starts_and_steps(space):
    loops = [
        f"scf.forall (%i) = (3) to (%n) step (4) {{ {count(k='%i')} }} {{mapping = [#gpu.thread<x>]}}",
        parallel("%i", "%n", "thread_x", count(j="%c1", k="%i"), starts="%c2", steps="%c5"),
    ]
    for kernels in loaded(space, in_kernel("\n".join(loops)), CHIPS):
        for n in (0, 3, 4, 37):
            out = np.zeros((1, 2, 40), np.int32)
            kernels.launch("main", out, n, block=3)
            assert [list(np.flatnonzero(row)) for row in out[0]] == [list(range(3, n, 4)), list(range(2, n, 5))]
            assert out.max() <= 1


def test_a_loop_around_it_may_carry_values_of_each_threads_own(space):
    body = f"""%rounds, %own = scf.while (%i = %c0, %sum = %t) : (index, index) -> (index, index) {{
      %going = arith.cmpi ult, %i, %n : index
      scf.condition(%going) %i, %sum : index, index
    }} do {{
    ^body(%i: index, %sum: index):
      {forall("%k", "7", "thread<x>", count(k="%k"))}
      %next = arith.addi %i, %c1 : index
      %more = arith.addi %sum, %t : index
      scf.yield %next, %more : index, index
    }}
    {count(j="%c1", k="%own")}"""
    for kernels in loaded(space, in_kernel(body), CHIPS):
        kernels.launch("main", out := np.zeros((1, 2, 7), np.int32), 2, block=3)
        assert out[0].tolist() == [[2] * 7, [1, 0, 0, 1, 0, 0, 1]]


TILE = "memref<100xi32, #gpu.address_space<workgroup>>"
# For each row: take a ticket, reverse the row through LDS while adding the row's first value, and sum it in private.
STAGED = forall(
    "%i",
    "5",
    "LEVEL",
    f"""%tile = memref.alloc() : {TILE}
    %sum = memref.alloca() : memref<i32>
    {count("%c1", "%i", name="%ticket")}
    %first = memref.load %out[%c0, %i, %c0] : {COUNTS}
    {forall("%k", "100", "thread<x>", f"%x = memref.load %out[%c0, %i, %k] : {COUNTS} memref.store %x, %tile[%k] : {TILE}")}
    {forall("%k", "100", "thread<x>", f'''%other = affine.apply affine_map<(k) -> (99 - k)>(%k)
        %x = memref.load %tile[%other] : {TILE}
        %y = arith.addi %x, %first : i32
        %z = arith.addi %y, %ticket : i32
        memref.store %z, %out[%c0, %i, %k] : {COUNTS}''')}
    memref.store %one, %sum[] : memref<i32>
    affine.for %k = 0 to 100 {{
      %x = memref.load %out[%c0, %i, %k] : {COUNTS}
      %so_far = memref.load %sum[] : memref<i32>
      %more = arith.addi %so_far, %x : i32
      memref.store %more, %sum[] : memref<i32> }}
    %total = memref.load %sum[] : memref<i32>
    %before = memref.atomic_rmw addi %total, %out[%c2, %i, %c0] : (i32, {COUNTS}) -> i32""",
)  # fmt: skip


@pytest.mark.parametrize(("level", "block"), [("block<x>", 150), ("block<x>", 9), ("warp<x>", 32)])
def test_steps_between_the_inner_loops_happen_once_and_in_order(space, level, block):
    loop, allocation = STAGED.replace("LEVEL", level), f"%tile = memref.alloc() : {TILE}\n"
    if "warp" in level:
        loop = allocation + loop.replace(allocation, "")
    source = in_kernel(loop) + (on_host(loop, "host") if "block" in level else "")
    for kernels in loaded(space, source, CHIPS):
        runs = [lambda out, k=kernels: k.launch("main", out, 0, grid=2 if "block" in level else 1, block=block)]
        for run in runs + ([lambda out, k=kernels: k.call("host", out, 0)] if "block" in level else []):
            given = np.random.default_rng(1).integers(0, 99, (3, 5, 100)).astype(np.int32)
            run(out := given.copy())
            rows = given[0, :, ::-1] + given[0, :, :1] + given[1, :, :1]
            np.testing.assert_array_equal(out[0], rows)
            np.testing.assert_array_equal(out[1:, :, 0] - given[1:, :, 0], [[1] * 5, rows.sum(axis=1) + 1])


def test_all_threads_run_a_blocks_iteration_that_asks_for_their_ids(space):
    for kernels in loaded(space, in_kernel(forall("%i", "5", "block<x>", count(j="%i", k="%t"))), CHIPS):
        kernels.launch("main", out := np.zeros((1, 5, 70), np.int32), 0, grid=2, block=70)
        assert (out == 1).all()


def test_a_loop_that_fills_private_memory_or_reduces_stays_whole(space):
    fill = "%x = arith.index_cast %i : index to i32\nmemref.store %x, %own[%i] : memref<7xi32>"
    add = "%x = memref.load %own[%i] : memref<7xi32>\nscf.reduce(%x : i32) { ^bb(%a: i32, %b: i32): %s = arith.addi %a, %b : i32\nscf.reduce.return %s : i32 }"
    total = parallel("%i", "%c7", "thread_x", add).replace(") {\n", ") init (%one) -> i32 {\n", 1)
    body = f"""%own = memref.alloca() : memref<7xi32>
    {forall("%i", "7", "thread<x>", fill)}
    %total = {total}
    memref.store %total, %out[%c0, %c0, %t] : {COUNTS}"""
    for kernels in loaded(space, in_kernel(body), CHIPS):
        kernels.launch("main", out := np.zeros((1, 1, 70), np.int32), 0, block=70)
        assert (out == 22).all()


def test_loops_over_blocks_that_share_a_buffer_run_in_one(space):
    shift = f"""%next = affine.apply affine_map<(i) -> ((i + 1) mod 5)>(%i)
    %x = memref.load %out[%c0, %next, %c0] : {COUNTS}
    memref.store %x, %out[%c1, %i, %c0] : {COUNTS}"""
    source = in_kernel(forall("%i", "5", "block<x>", count(j="%i")) + "\n" + forall("%i", "5", "block<x>", shift))
    assert "k.mlir:13:1: warning: only the first block runs this scf.forall" in space.compile(source, CHIPS).err
    for kernels in loaded(space, source, CHIPS):
        out = np.arange(10, dtype=np.int32).reshape(2, 5, 1)
        kernels.launch("main", out, 0, grid=5, block=70)
        assert out[..., 0].tolist() == [[1, 2, 3, 4, 5], [2, 3, 4, 5, 1]]


def test_a_block_wide_op_in_a_loop_with_one_iteration_for_each_thread(space):
    body = f"%s = gpu.all_reduce add %one {{}} : (i32) -> i32\nmemref.store %s, %out[%c0, %j, %k] : {COUNTS}"
    source = in_kernel(
        forall("%j, %k", "2, 40", "thread<y> thread<x>", body), "known_block_size = array<i32: 40, 2, 1>"
    )
    for kernels in loaded(space, source, CHIPS):
        kernels.launch("main", out := np.zeros((1, 2, 40), np.int32), 0, block=(40, 2))
        assert (out == 80).all()


def test_the_hosts_own_buffer_is_lent_to_the_launch(space):
    fill = "%x = arith.index_cast %i : index to i32\nmemref.store %x, %own[%i] : memref<7xi32>"
    body = f"""%own = memref.alloc() : memref<7xi32>
    {forall("%i", "7", "thread<x>", fill)}
    %last = memref.load %own[%c6] : memref<7xi32>
    memref.store %last, %out[%c0, %c0, %c0] : {COUNTS}"""
    (kernels,) = loaded(space, on_host(body), "gfx942")
    kernels.call("main", out := np.zeros((1, 1, 1), np.int32), 0)
    assert out.item() == 6
    assert "mgpuMemHostUnregisterMemRef" in (space.out / "k/gfx942/03-binary.mlir").read_text()


def test_a_host_loop_reaches_globals_a_helpers_buffer_and_lds(space, recwarn):
    row, lds = "memref<3xi32>", "memref<3xi32, 3>"
    work = f"""%x = memref.load %table[%i] : {row}
    %y = memref.load %state[%i] : {row}
    %sum = arith.addi %x, %y : i32
    memref.store %sum, %tile[%i] : {lds}
    %staged = memref.load %tile[%i] : {lds}
    memref.store %staged, %own[%i] : {row}"""
    source = f"""memref.global "private" constant @table : {row} = dense<[1, 2, 3]>
    memref.global "private" @state : {row} = dense<[10, 20, 30]>
    func.func private @make() -> {row} {{ %new = memref.alloc() : {row} return %new : {row} }}
    func.func @main() -> {row} {{
      %table = memref.get_global @table : {row}
      %state = memref.get_global @state : {row}
      %tile = memref.alloca() : {lds}
      %own = func.call @make() : () -> {row}
      {forall("%i", "3", "thread<x>", work)}
      return %own : {row}
    }}"""
    (kernels,) = loaded(space, source, "gfx942")
    assert kernels.call("main").tolist() == [11, 22, 33] and not recwarn
    assert (space.out / "k/gfx942/02-device.mlir").read_text().count("gpu.host_register") == 2


def test_a_host_loop_calls_a_function_with_a_mapped_loop(space):
    helper = f"func.func @row(%out: {COUNTS}, %i: index) {{ {CONSTANTS} {forall('%k', '5', 'thread<x>', count('%i', k='%k'))} return }}\n"
    call = f"func.call @row(%out, %i) : ({COUNTS}, index) -> ()"
    for kernels in loaded(space, helper + on_host(forall("%i", "3", "block<x>", call)), CHIPS):
        kernels.call("main", out := np.zeros((3, 1, 5), np.int32), 0)
        assert (out == 1).all()


def test_a_loop_that_a_kernel_cannot_run_stays_on_the_cpu(space):
    source = in_kernel("") + on_host(forall("%i", "3", "block<x>", f"vector.print %i : index\n{count('%i')}"), "host")
    assert "warning: this mapped scf.forall stays on the CPU, since it holds a vector.print" in space.compile(source, "gfx942").err  # fmt: skip
    (kernels,) = loaded(space, source, "gfx942")
    kernels.call("host", out := np.zeros((3, 1, 1), np.int32), 0)
    assert (out == 1).all()


OVER_X = forall("%k", "%n", "thread<x>", count(k="%k"))
REFUSED = {
    "all threads of the block must reach": f"%low = arith.cmpi ult, %t, %n : index\nscf.if %low {{ {OVER_X} }}",
    "with the same bounds": OVER_X.replace("(%n)", "(%t)"),
    "gpu.barrier is inside a mapped loop": forall("%k", "%n", "thread<x>", f"gpu.barrier {count(k='%k')}"),
    "a loop over blocks is inside one over threads": forall("%j", "2", "thread<x>", OVER_X.replace("thread", "block")),
    "code outside of it uses a buffer": count() + "\n" + OVER_X.replace("thread", "block").replace("%old", "%other"),
    "a mask, a map or a warpgroup": forall("%k", "2", "warpgroup<x>", count(k="%t")),
    "would all get this one workgroup buffer": forall(
        "%k", "2", "warp<x>", "\n%own = memref.alloc() : memref<i32, 3> memref.store %one, %own[] : memref<i32, 3>"
    ),
    "put that buffer in workgroup memory": f"""%own = memref.alloca() : memref<i32>
    {forall("%k", "%n", "thread<x>", f"memref.store %one, %own[] : memref<i32> {count(k='%k')}")}
    %x = memref.load %own[] : memref<i32>
    memref.store %x, %out[%t, %t, %t] : {COUNTS}""",
}


def test_what_cannot_be_spread_is_refused(space):
    sources = {f"k{number}": in_kernel(body) for number, body in enumerate(REFUSED.values())}
    errors = {item["file"]: item for item in space.project(["gfx942"], **sources).build(status=1).json["diagnostics"]}
    for (name, source), message in zip(sources.items(), REFUSED, strict=True):
        error = errors[f"kernels/{name}.mlir"]
        assert message in error["message"]
        assert source.splitlines()[error["line"] - 1][error["column"] - 1 :].startswith(
            ("scf.forall", "gpu.barrier", "memref.alloc")
        )


def test_a_value_from_a_call_that_is_not_inlined_does_not_tell_threads_apart(space):
    helper = "func.func private @twice(%x: i32) -> i32 attributes {no_inline} {\n%y = arith.addi %x, %x : i32\nreturn %y : i32\n}"
    body = """%step = func.call @twice(%n) : (i32) -> i32
    scf.forall (%i) in (3) {
      %old = memref.atomic_rmw addi %step, %counts[%i] : (i32, memref<3xi32>) -> i32
    } {mapping = [#gpu.block<x>]}"""
    (kernels,) = loaded(space, kernel("%counts: memref<3xi32>, %n: i32", body, beside=helper), "gfx942")
    counts = np.zeros(3, np.int32)
    kernels.launch("main", counts, 5, grid=2, block=128)
    assert counts.tolist() == [10] * 3
