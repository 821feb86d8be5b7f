"""Launches that cannot work are refused at their line, and their nearest sound relatives build."""

import re

from hosts import IDLE_KERNEL, LDS, errors_of, function, launch
from support import kernel

DATA = "memref<64xf32>"
STORE = f"memref.store %x, %data[%t] : {DATA}"
ARGUMENTS = f"%data: {DATA}, %x: f32, %n: index"


def check(space, refused, sound, **settings):
    """`refused` has each source, a text of the line to blame, and a pattern for the message."""
    errors = errors_of(space, {name: row[0] for name, row in refused.items()} | sound, **settings)
    assert {name: error for name, error in errors.items() if name not in refused} == {}
    for name, (_, line, message) in refused.items():
        assert name in errors, f"{name} builds"
        assert line in errors[name][0] and re.search(message, errors[name][1]), (name, errors[name])


def launching(grid="1, 1, 1", block="64, 1, 1", attributes="", body="", before="", after=""):
    """Launches a kernel of a gpu module. A size is a number, or `n` for one that the caller decides."""
    numbers = sorted({size for size in f"{grid}, {block}".split(", ") if size != "n"})
    constants = " ".join(f"%s{size} = arith.constant {size} : index" for size in numbers)
    grid, block = (re.sub(r"-?\d+|n", r"%s\g<0>", sizes) for sizes in (grid, block))
    call = f"gpu.launch_func @kernels::@main {before} blocks in ({grid}) threads in ({block}) {after} args(%data : {DATA}, %x : f32)"
    return kernel(f"%data: {DATA}, %x: f32", f"{body}\n{STORE}", attributes) + function(
        f"%data: {DATA}, %x: f32, %sn: index", f"{constants}\n{call}"
    )


def with_lds(size):
    """The reduction adds static LDS that the source does not show."""
    body = f"%sum = gpu.all_reduce add %x uniform {{}} : (f32) -> f32 memref.store %sum, %data[%t] : {DATA}"
    sizes = f"%half = arith.constant {size // 2} : i32 %size = arith.addi %half, %half : i32"
    return function(ARGUMENTS, f"{sizes}\n{launch(body, '%n', tail='dynamic_shared_memory_size %size')}")


def through_helper(threads):
    caller = f"%size = arith.constant {threads} : index call @f(%data, %x, %size) : ({DATA}, f32, index) -> ()"
    return function(ARGUMENTS, launch(STORE, "%n")) + function(ARGUMENTS, caller, "caller")


KNOWN_BLOCK, KNOWN_GRID = "known_block_size = array<i32: 32, 2, 1>", "known_grid_size = array<i32: 2, 1, 1>"
AT_LAUNCH = "gpu.launch"


def test_sizes(space):
    skipped = f"%k = arith.subi %c1, %c1 : index %some = arith.cmpi sgt, %k, %c0 : index scf.if %some {{\n{launch(STORE, blocks='%k')}\n}}"
    second = f"gpu.launch_func @kernels::@main blocks in (%c1, %c1, %c1) threads in (%c64, %c1, %c1) args(%data : {DATA}, %x : f32)"
    refused = {
        "block": (launching(block="64, 32, n"), AT_LAUNCH, "at most 1024 threads, and this has 2048"),
        "outlined": (function(ARGUMENTS, "%k = arith.constant 2048 : index\n" + launch(STORE, "%k")), AT_LAUNCH, "at most 1024"),
        "folded": (function(ARGUMENTS, "%k = affine.apply affine_map<(i) -> (i * 32)>(%c64)\n" + launch(STORE, "%k")), AT_LAUNCH, "has 2048"),
        "helper": (through_helper(1025), AT_LAUNCH, "has 1025"),
        "zero": (function(ARGUMENTS, launch(STORE, "%c0")), AT_LAUNCH, r"block is \(0, 1, 1\), and sizes must be positive"),
        "negative": (launching(grid="n, -1, 1"), AT_LAUNCH, r"grid is \(\?, -1, 1\)"),
        "axis": (launching(grid="67108864, 1, 1"), AT_LAUNCH, "4294967296 along x"),
        "shape": (launching(attributes=KNOWN_BLOCK), AT_LAUNCH, r"\(64, 1, 1\), and the known_block_size .* \(32, 2, 1\)"),
        "second": (launching(block="32, 2, 1", attributes=KNOWN_BLOCK) + function(ARGUMENTS, second, "g"), "%c64", "known_block_size"),
        "grid": (launching(attributes=KNOWN_GRID), AT_LAUNCH, "known_grid_size"),
        "limit": (launching(block="32, 16, 1"), AT_LAUNCH, "512 threads, .* at most 256; raise the option max-block-size"),
        "own_limit": (launching(attributes="rocdl.max_flat_work_group_size = 32 : index"), AT_LAUNCH, "at most 32"),
        "bound": (launching(grid="1, 3, 1", body="%b = gpu.block_id y upper_bound 2"), AT_LAUNCH, "upper_bound 2, and the launch needs 3"),
        "global_bound": (launching(grid="2, 1, 1", body="%g = gpu.global_id x upper_bound 127"), AT_LAUNCH, "needs 128"),
        "alone": (kernel("", "", "known_block_size = array<i32: 64, 32, 1>"), "gpu.func", "no launch can have the known block size"),
        "lds": (with_lds(65536), AT_LAUNCH, r"65536 bytes of dynamic LDS beside the kernel's [1-9]\d* of static"),
        "lds_as_assembly": (with_lds(65536), AT_LAUNCH, r"beside the kernel's [1-9]"),
        "negative_lds": (with_lds(-4), AT_LAUNCH, "-4 bytes of dynamic LDS"),
        "clusters": (launching(before="clusters in (%c2, %c1, %c1)"), AT_LAUNCH, "has clusters, and gfx942 has none"),
        "host_clusters": (launching(before="clusters in (%c2, %c1, %c1)"), "", "clusters, which MLIR's ROCm runtime cannot"),
    }  # fmt: skip
    sound = {
        "largest": through_helper(1024),
        "known": launching("2, n, 1", "32, n, 1", f"{KNOWN_BLOCK}, {KNOWN_GRID}", "%b = gpu.block_id x upper_bound 2"),
        "skipped": function(ARGUMENTS, skipped + launch(STORE)),
        "lds_fits": with_lds(65000),
        "lds_of_cdna4": with_lds(131072),
        "cluster_of_one": launching(before="clusters in (%c1, %c1, %c1)"),
        "real_clusters": launching(before="clusters in (%c2, %c1, %c1)"),
    }
    settings = """[kernel.limit]\nmax-block-size = 256
    [kernel.lds_as_assembly]\nbinary-format = "isa"
    [kernel.lds_of_cdna4]\nchips = ["gfx950"]
    [kernel.cluster_of_one]\noutput.host = true
    [kernel.real_clusters]\nchips = ["gfx1250"]
    [kernel.host_clusters]\nchips = ["gfx1250"]\noutput.host = true"""
    check(space, refused, sound, more=settings)


STATE = f'memref.global "private" @state : {DATA} = dense<1.0>\n'
GET = f"%state = memref.get_global @state : {DATA}"
WRITE = f"{GET}\nmemref.store %x, %state[%c0] : {DATA}"
READ = f"{GET}\n%y = memref.load %state[%c0] : {DATA} memref.store %y, %data[%c0] : {DATA}"


def on_host(text):
    return f"scf.execute_region {{\n{text}\nscf.yield }}"


def sharing(*parts):
    return STATE + function(ARGUMENTS, "\n".join(parts))


def test_globals(space):
    calls = {name: f"func.call @{name}(%data, %x) : ({DATA}, f32) -> ()" for name in ("write", "read")}
    helpers = "".join(function(f"%data: {DATA}, %x: f32", *each) for each in ((WRITE, "write"), (READ, "read")))
    copied = f"{GET}\nlinalg.copy ins(%state : {DATA}) outs(%data : {DATA})"
    filled = f"{GET}\nlinalg.fill ins(%x : f32) outs(%state : {DATA})"
    address = "%p = llvm.mlir.addressof @cell : !llvm.ptr\n"
    in_llvm = function(
        ARGUMENTS,
        launch(f"{address}llvm.store %x, %p : f32, !llvm.ptr")
        + on_host(f"{address}%y = llvm.load %p : !llvm.ptr -> f32 vector.print %y : f32"),
    )
    refused = {
        "launches": (sharing(launch(WRITE), launch(READ)), GET, "@state, but one launch writes it and another reads it"),
        "to_host": (sharing(launch(WRITE), on_host(READ)), GET, "@state, but a launch writes it for the host"),
        "from_host": (sharing(on_host(filled), launch(READ)), GET, "@state, but the host writes it"),
        "helpers": (helpers + sharing(launch(calls["write"]), launch(calls["read"])), GET, "one launch writes it"),
        "host_helper": (helpers + sharing(launch(calls["write"] + calls["read"]), calls["read"]), GET, "for the host"),
        "as_argument": (sharing(launch(READ), on_host(GET + launch(f"memref.store %x, %state[%t] : {DATA}"))), GET, "@state"),
        "llvm": ("llvm.mlir.global internal @cell(0.0 : f32) : f32\n" + in_llvm, "addressof", "@cell"),
    }  # fmt: skip
    sound = {
        "only_read": sharing(launch(READ), launch(copied), on_host(copied)),
        "one_launch": helpers + sharing(launch(calls["read"] + calls["write"])),
        "passed_in": sharing(GET, launch(WRITE.replace(GET, "")), launch(READ.replace(GET, ""))),
    }
    check(space, refused, sound)


def test_arguments_and_allocations(space):
    tile, shared = f"memref<64xf32, {LDS}>", f"%shared = gpu.alloc host_shared () : {DATA}"
    into_tile = launch(f"memref.store %x, %tile[%t] : {tile}")
    allocated = f"%tile = memref.alloc() : {tile}\n"
    called = launch(f"%y = func.call_indirect %g(%x) : (f32) -> f32 memref.store %y, %data[%t] : {DATA}")
    ranking = f"func.func private @rank(%m: memref<*xf32>) -> {DATA} {{ %r = memref.cast %m : memref<*xf32> to {DATA} return %r : {DATA} }}\n"
    unranked = launch(f"%data = func.call @rank(%any) : (memref<*xf32>) -> {DATA} {STORE}")
    tiled = "memref<64xf32, affine_map<(i) -> (i mod 8 * 8 + i floordiv 8)>>"
    nested = launch(launch(STORE).replace("%t", "%u").replace("%b", "%a").replace("%g", "%h").replace("%s", "%r"))
    refused = {
        "lds_argument": (function(f"%tile: {tile}, %x: f32", into_tile), AT_LAUNCH, "the host cannot provide it"),
        "lds_twice": (function(ARGUMENTS, allocated + into_tile + into_tile), AT_LAUNCH, "workgroup and private memory"),
        "lds_on_host": (function(ARGUMENTS, f"{allocated} memref.store %x, %tile[%n] : {tile}\n{into_tile}"), AT_LAUNCH, "workgroup"),
        "unranked": (ranking + function("%any: memref<*xf32>, %x: f32", unranked), AT_LAUNCH, "an unranked memref"),
        "unranked_alone": (kernel("%any: memref<*xf32>, %x: f32", f"%data = memref.cast %any : memref<*xf32> to {DATA} {STORE}"), "gpu.func", "unranked"),
        "function": (function(f"{ARGUMENTS}, %g: (f32) -> f32", called), AT_LAUNCH, "the address of host code"),
        "shared": (function(ARGUMENTS, f"{shared}\nmemref.store %x, %shared[%n] : {DATA}") + IDLE_KERNEL, "gpu.alloc", "host_shared .* memref.store"),
        "shared_result": (function("", f"{shared}\nreturn %shared : {DATA}", results=f"-> {DATA}") + IDLE_KERNEL, "gpu.alloc", "func.return"),
        "layout": (function("", "%m = gpu.alloc() : memref<4xf32, strided<[2]>>") + IDLE_KERNEL, "gpu.alloc", "layout"),
        "tiled_copy": (function(f"%a: {tiled}", f"gpu.memcpy %a, %a : {tiled}, {tiled}") + IDLE_KERNEL, "func.func", "more than strides"),
        "nested": (function(ARGUMENTS, nested), "%ax", "gpu.launch works only on the host"),
        "in_launch": (function(ARGUMENTS, launch(f"gpu.memset %data, %x : {DATA}, f32")), "gpu.memset", "gpu.memset works only on the host"),
        "thread_id": (function("", "%t = gpu.thread_id x\nvector.print %t : index") + IDLE_KERNEL, "gpu.thread_id", "works only in a kernel"),
        "barrier": (function("", "amdgpu.lds_barrier") + IDLE_KERNEL, "amdgpu.lds_barrier", "works only in a kernel"),
    }  # fmt: skip
    on_device = (
        f"{shared}\n{launch(f'memref.store %x, %shared[%t] : {DATA}')}\ngpu.memcpy %data, %shared : {DATA}, {DATA}"
    )
    sound = {
        "shared_on_device": function(ARGUMENTS, f"{on_device}\ngpu.dealloc %shared : {DATA}"),
        "unregistered": function("%x: f32", f"%data = memref.alloca() : {DATA}\n{launch(STORE)}"),
    }
    check(space, refused, sound)


def storing(kind):
    indices = ", ".join(["%t"] * kind.partition("i8")[0].count("x"))
    return kernel(f"%m: {kind}, %x: i8", f"memref.store %x, %m[{indices}] : {kind}")


def computing(line):
    return kernel("%out: memref<?xindex>", f"{line}\nmemref.store %y, %out[%t] : memref<?xindex>")


def test_a_narrow_index(space):
    indices, fill = "memref<4xindex>", launch("memref.store %t, %m[%t] : memref<4xindex>")
    big = "%big = arith.constant 3000000000 : index\n"
    passed = "%half = arith.constant 2147483648 : index call @f(%data, %x, %half) : (memref<64xf32>, f32, index) -> ()"
    refused = {
        "sizes": (storing("memref<70000x65536xi8>"), "gpu.func", "4587519999, which do not fit a 32-bit index"),
        "one_axis": (storing("memref<2147483648xi8>"), "gpu.func", "32-bit index"),
        "partly_static": (storing("memref<65536x?x65536xi8>"), "gpu.func", "32-bit index"),
        "stride": (storing("memref<3xi8, strided<[1073741824]>>"), "gpu.func", "32-bit index"),
        "offset": (storing("memref<?xi8, strided<[1], offset: 2147483648>>"), "gpu.func", "32-bit index"),
        "constant": (computing(f"{big}%y = arith.minsi %t, %big : index"), "", "3000000000 does not fit"),
        "product": (computing("%k = arith.constant 65536 : index %p = arith.muli %k, %k : index\n%y = arith.remui %t, %p : index"), "arith.", "4294967296"),
        "argument": (function(ARGUMENTS, launch(f"memref.store %x, %data[%n] : {DATA}")) + function(ARGUMENTS, passed, "g"), AT_LAUNCH, "is 2147483648"),
        "buffer": (function(f"%m: {indices}", fill), AT_LAUNCH, "64 bits on the host and 32 in the kernel"),
        "copied_back": (function(f"%h: {indices}", f"%m = gpu.alloc() : {indices}\n{fill}\ngpu.memcpy %h, %m : {indices}, {indices}"), AT_LAUNCH, "64 bits"),
    }  # fmt: skip
    sound = {
        "largest": storing("memref<32768x65536xi8>"),
        "mask": computing(f"{big}%y = arith.andi %t, %big : index"),
        "between_kernels": function("", f"%m = gpu.alloc() : {indices}\n{fill}\n{fill}\ngpu.dealloc %m : {indices}"),
    }
    check(space, refused, sound, more="[options]\nindex-bitwidth = 32")


def test_a_launch_must_pass_what_an_llvm_kernel_takes(space):
    def program(parameters, arguments):
        module = f"gpu.module @m {{ llvm.func @k({parameters}) attributes {{gpu.kernel}} {{ llvm.return }} }}\n"
        call = f"gpu.launch_func @m::@k blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args({arguments})"
        return f"module attributes {{gpu.container_module}} {{ {module}{function(ARGUMENTS, call)} }}"

    descriptor = "%a: !llvm.ptr, %b: !llvm.ptr, %offset: i64, %size: i64, %stride: i64"
    refused = {
        "memref": (program("%a: !llvm.ptr", f"%data : {DATA}"), "gpu.launch_func", "only with kernel-bare-ptr"),
        "too_few": (program("%a: f32, %b: f32", "%x : f32"), "gpu.launch_func", r"passes \(f32\), .* \(f32, f32\)"),
        "narrower": (program("%a: f64", "%x : f32"), "gpu.launch_func", r"takes \(f64\)"),
    }
    check(space, refused, {"whole": program(f"{descriptor}, %x: f32", f"%data : {DATA}, %x : f32")})
