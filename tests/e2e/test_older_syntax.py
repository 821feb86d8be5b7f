"""Spellings of older MLIR releases mean what they meant there, and get a warning at their line."""

import re

import numpy as np
from hosts import errors_of, launch
from running import loaded
from support import ROOT, case, disassembly, kernel

from rocdl_build.mlir_text import blanked
from rocdl_build.spec import shipped
from rocdl_build.worker import spellings
from rocdl_build.worker.respelling import expanded

ALIASES = "!row = vector<4xf32>\n!buffer = memref<4xf32>\n"
ARGUMENTS = (
    "%f: f32, %i: i32, %n: index, %v: !row, %w: vector<2x4xf32>, %h: vector<4xf16>, %g: vector<16xf16>, "
    "%acc: vector<8xf32>, %q: vector<32xf8E4M3FN>, %s: f8E8M0FNU, %m: !buffer, %x: tensor<4xf32>, "
    "%p: tensor<2x2xf32>, %a: memref<2x2xf32>, %b: memref<2x2x2xf32>, %bytes: memref<2x2xi8>, "
    "%sums: memref<2x2xi32>, %rsrc: !llvm.ptr<8>, %token: !gpu.async.token"
)
ZERO = "%zero = llvm.mlir.constant(0 : i32) : i32 %two = arith.constant 2 : i32 %yes = arith.constant true "
ROW, HALVES = "vector<4xf32>", "vector<4xf16>"
MFMA_TYPES = f"({HALVES}, {HALVES}, {ROW}) -> {ROW}"
WMMA_TYPES = "vector<16xf16>, vector<16xf16>"
SCALED = "(%s[0] * %q) * (%s[0] * %q) + %v"
SCALED_TYPES = f"f8E8M0FNU, vector<32xf8E4M3FN>, f8E8M0FNU, vector<32xf8E4M3FN>, {ROW}"
SIZES = "m = 16 : i32, n = 16 : i32, k = 16 : i32"
LAUNCH_FUNC = "@kernels::@main blocks in (%n, %n, %n) threads in (%n, %n, %n)"
LAUNCH = launch("", "%n", "%n", head="HEAD").replace("%c1", "%n").replace("\n", " ")
SUM = "{ ^bb0(%l: f32, %k: f32): %y = arith.addf %l, %k : f32 scf.reduce.return %y : f32 }"
PARALLEL = "scf.parallel (%j) = (%n) to (%n) step (%n)"
EXP = "^bb0(%l: f32, %k: f32): %y = math.exp %l : f32 linalg.yield %y : f32"
EACH = 'indexing_maps = [affine_map<(d) -> (d)>, affine_map<(d) -> (d)>], iterator_types = ["parallel"]'
EFFECTS = "other = read, argMem = none, inaccessibleMem = write"

# One line of a function's body, as it was written and as it is today.
LINES = [
    ('gpu.printf "%f" %f : f32', 'gpu.printf "%f", %f : f32'),
    ("amdgpu.sched_barrier allow = <valu|salu>", "amdgpu.sched_barrier allow = valu|salu"),
    (
        '"amdgpu.sched_barrier"() <{opts = #amdgpu<sched_barrier_opt valu>}> : () -> ()',
        "amdgpu.sched_barrier allow = valu",
    ),
    (
        f'%r = "vector.extractelement"(%v, %i) : ({ROW}, i32) -> f32',
        f"%j = arith.index_cast %i : i32 to index %r = vector.extract %v[%j] : f32 from {ROW}",
    ),
    (
        f'%r = "vector.insertelement"(%f, %v, %i) : (f32, {ROW}, i32) -> {ROW}',
        f"%j = arith.index_cast %i : i32 to index %r = vector.insert %f, %v[%j] : f32 into {ROW}",
    ),
    ("%r = vector.extractelement %v[%n : index] : !row", f"%r = vector.extract %v[%n] : f32 from {ROW}"),
    ("%r = vector.insertelement %f, %v[%n : index] : !row", f"%r = vector.insert %f, %v[%n] : f32 into {ROW}"),
    (
        "%r = vector.extractelement %v[%i : i32] : !row",
        f"%j = arith.index_cast %i : i32 to index %r = vector.extract %v[%j] : f32 from {ROW}",
    ),
    (
        "%r = vector.insertelement %f, %v[%i : i32] : !row",
        f"%j = arith.index_cast %i : i32 to index %r = vector.insert %f, %v[%j] : f32 into {ROW}",
    ),
    ("%r = vector.splat %f : !row", f"%r = vector.broadcast %f : f32 to {ROW}"),
    (f'%r = "vector.splat"(%f) : (f32) -> {ROW}', f"%r = vector.broadcast %f : f32 to {ROW}"),
    ("%r = vector.extract %w[1] : vector<2x4xf32>", f"%r = vector.extract %w[1] : {ROW} from vector<2x4xf32>"),
    ("%r = vector.extract %w[1, 3] : vector<2x4xf32>", "%r = vector.extract %w[1, 3] : f32 from vector<2x4xf32>"),
    (
        f'%r = "vector.shuffle"(%v, %v) <{{mask = [7, 0]}}> : ({ROW}, {ROW}) -> vector<2xf32>',
        f"%r = vector.shuffle %v, %v [7, 0] : {ROW}, {ROW}",
    ),
    (
        "%r = bufferization.to_tensor %m restrict : !buffer",
        "%r = bufferization.to_tensor %m restrict : !buffer to tensor<4xf32>",
    ),
    ("%r = bufferization.to_memref %x : !buffer", "%r = bufferization.to_buffer %x : tensor<4xf32> to !buffer"),
    (
        "%r = bufferization.to_memref %x : tensor<4xf32> to !buffer",
        "%r = bufferization.to_buffer %x : tensor<4xf32> to !buffer",
    ),
    (
        "%r = memref.expand_shape %m [[0, 1]] : !buffer into memref<1x4xf32>",
        "%r = memref.expand_shape %m [[0, 1]] output_shape [1, 4] : !buffer into memref<1x4xf32>",
    ),
    (f"gpu.launch_func [%token] {LAUNCH_FUNC}", f"gpu.wait [%token] gpu.launch_func {LAUNCH_FUNC}"),
    (LAUNCH.replace("HEAD", "[%token]"), "gpu.wait [%token] " + LAUNCH.replace("HEAD", "")),
    ("%r = arith.minf %f, %f : f32", "%r = arith.minimumf %f, %f : f32"),
    (
        "%r = memref.atomic_rmw maxf %f, %m[%n] : (f32, !buffer) -> f32",
        "%r = memref.atomic_rmw maximumf %f, %m[%n] : (f32, !buffer) -> f32",
    ),
    ("%r = vector.reduction <minf>, %v : !row into f32", "%r = vector.reduction <minnumf>, %v : !row into f32"),
    ("%r = gpu.subgroup_reduce maxf %f : (f32) -> f32", "%r = gpu.subgroup_reduce maxnumf %f : (f32) -> f32"),
    (
        f"%r = {PARALLEL} init (%f) -> f32 {{ scf.reduce(%f) : f32 {SUM} scf.yield }}",
        f"%r = {PARALLEL} init (%f) -> f32 {{ scf.reduce(%f : f32) {SUM} }}",
    ),
    (
        f"{PARALLEL} {{ scf.for %k = %n to %n step %n {{ scf.yield }} scf.yield }}",
        f"{PARALLEL} {{ scf.for %k = %n to %n step %n {{ }} }}",
    ),
    (
        "%r = tensor.pack %x inner_dims_pos = [0] inner_tiles = [2] into %p : tensor<4xf32> -> tensor<2x2xf32>",
        "%r = linalg.pack %x inner_dims_pos = [0] inner_tiles = [2] into %p : tensor<4xf32> -> tensor<2x2xf32>",
    ),
    (
        "%r = linalg.elemwise_unary ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>",
        f"%r = linalg.generic {{{EACH}}} ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {{ {EXP} }} -> tensor<4xf32>",
    ),
    (
        "linalg.elemwise_binary ins(%m, %f : !buffer, f32) outs(%m : !buffer)",
        f"linalg.generic {{{EACH.replace('>, ', '>, affine_map<(d) -> ()>, ', 1)}}} ins(%m, %f : !buffer, f32) "
        "outs(%m : !buffer) { ^bb0(%l: f32, %k: f32, %j: f32): %y = arith.addf %l, %k : f32 linalg.yield %y : f32 }",
    ),
    (
        '"linalg.elemwise_unary"(%m, %m) <{fun = #linalg.unary_fn<exp>, operandSegmentSizes = array<i32: 1, 1>}> '
        f"({{ {EXP} }}) : (!buffer, !buffer) -> ()",
        f"linalg.generic {{{EACH}}} ins(%m : !buffer) outs(%m : !buffer) {{ {EXP} }}",
    ),
    (
        "linalg.matmul_unsigned ins(%bytes, %bytes : memref<2x2xi8>, memref<2x2xi8>) outs(%sums : memref<2x2xi32>)",
        "linalg.matmul {cast = #linalg.type_fn<cast_unsigned>} "
        "ins(%bytes, %bytes : memref<2x2xi8>, memref<2x2xi8>) outs(%sums : memref<2x2xi32>)",
    ),
    (
        f"%r = amdgpu.mfma %h * %h + %v {{ abid = 1 : i32, cbsz = 1 : i32, k = 4 : i32, m = 4 : i32, n = 4 : i32, "
        f"blocks = 16 : i32 }} blgp = none : {HALVES}, {HALVES}, {ROW}",
        "%r = amdgpu.mfma 4x4x4 %h * %h + %v { abid = 1 : i32, cbsz = 1 : i32, blocks = 16 : i32 } blgp = none "
        f": {HALVES}, {HALVES}, {ROW}",
    ),
    (
        f'%r = "amdgpu.mfma"(%h, %h, %v) <{{{SIZES}, blgp = #amdgpu<mfma_perm_b bcast_first_32>}}> : {MFMA_TYPES}',
        f"%r = amdgpu.mfma 16x16x16 %h * %h + %v blgp = bcast_first_32 : {HALVES}, {HALVES}, {ROW}",
    ),
    (
        f"%r = amdgpu.scaled_mfma{SCALED} {{ k = 128 : i32, m = 16 : i32, n = 16 : i32 }} : {SCALED_TYPES}",
        f"%r = amdgpu.scaled_mfma 16x16x128 {SCALED} : {SCALED_TYPES}",
    ),
    (
        f"%r = amdgpu.wmma %g * %g + %acc : {WMMA_TYPES}, vector<8xf32>",
        f"%r = amdgpu.wmma 16x16x16 %g * %g + %acc : {WMMA_TYPES}, vector<8xf32>",
    ),
    (
        f'%r = "amdgpu.wmma"(%g, %g, %acc) <{{subwordOffset = 0 : i32}}> : ({WMMA_TYPES}, vector<8xf32>) -> vector<8xf32>',
        f"%r = amdgpu.wmma 16x16x16 %g * %g + %acc : {WMMA_TYPES}, vector<8xf32>",
    ),
    ("rocdl.sched.barrier 0x6", "rocdl.sched.barrier valu|salu"),
    ("rocdl.sched.group.barrier 8, 1, 0", "rocdl.sched.group.barrier mfma_wmma, 1, 0"),
    (
        f"{ZERO}%r = rocdl.mfma.f32.16x16x16f16 %h, %h, %v, %zero, %zero, %two "
        f": ({HALVES}, {HALVES}, {ROW}, i32, i32, i32) -> {ROW}",
        f"{ZERO}%r = rocdl.mfma.f32.16x16x16f16 %h, %h, %v, 0, 0, bcast_second_32 : {MFMA_TYPES}",
    ),
    (
        f"{ZERO}%r = rocdl.wmma.f16.16x16x16.f16 %g, %g, %g, %yes : ({WMMA_TYPES}, vector<16xf16>, i1) -> vector<16xf16>",
        f"{ZERO}%r = rocdl.wmma.f16.16x16x16.f16 %g, %g, %g {{opsel = true}} "
        f": ({WMMA_TYPES}, vector<16xf16>) -> vector<16xf16>",
    ),
    (
        f"{ZERO}%r = rocdl.raw.ptr.buffer.load %rsrc, %i, %zero, %two : f32",
        f"{ZERO}%r = rocdl.raw.ptr.buffer.load %rsrc, %i, %zero, 2 : f32",
    ),
    (
        f"{ZERO}rocdl.raw.ptr.buffer.store %f, %rsrc, %i, %two, %zero : f32",
        f"{ZERO}rocdl.raw.ptr.buffer.store %f, %rsrc, %i, %two, 0 : f32",
    ),
    (f"{ZERO}%r = rocdl.cvt.f32.fp8 %i[%two] : f32", f"{ZERO}%r = rocdl.cvt.f32.fp8 %i[2] : f32"),
    ("rocdl.waitcnt 0", "rocdl.s.waitcnt 0"),
    ("rocdl.s.barrier.signal -1", "rocdl.s.barrier.signal id = -1"),
    ("%r = rocdl.workgroup.dim.y : i32", "%j = gpu.block_dim y %r = arith.index_castui %j : index to i32"),
    ("%r = rocdl.grid.dim.z : i64", "%j = gpu.grid_dim z %r = arith.index_castui %j : index to i64"),
    ("%r = llvm.mlir.null : !llvm.ptr", "%r = llvm.mlir.zero : !llvm.ptr"),
    (
        '%r = llvm.call_intrinsic "llvm.round"(%f) : (f32) -> f32 {fastmathFlags = #llvm.fastmath<fast>}',
        '%r = llvm.call_intrinsic "llvm.round"(%f) {fastmathFlags = #llvm.fastmath<fast>} : (f32) -> f32',
    ),
    (
        '"memref.assume_alignment"(%m) <{alignment = 16 : i32}> : (memref<4xf32>) -> ()',
        "%r = memref.assume_alignment %m, 16 : !buffer",
    ),
    (
        '"amdgpu.raw_buffer_atomic_fadd"(%f, %m, %i) <{boundsCheck = true, '
        "operandSegmentSizes = array<i32: 1, 1, 1, 0>}> : (f32, memref<4xf32>, i32) -> ()",
        "%r = amdgpu.raw_buffer_atomic_fadd {boundsCheck = true} %f -> %m[%i] : f32 -> !buffer, i32",
    ),
    (
        '"gpu.launch"(%n, %n, %n, %n, %n, %n) <{operandSegmentSizes = array<i32: 0, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0>}> '
        f"({{ ^bb0({', '.join(f'%id{n}: index' for n in range(12))}): gpu.terminator }}) "
        ": (index, index, index, index, index, index) -> ()",
        LAUNCH.replace("HEAD", ""),
    ),
]

TRANSPOSED = {"a": ("k, m", "k, n"), "b": ("m, k", "n, k")}
MULTIPLY_ADD = "^bb0(%l: f32, %k: f32, %j: f32): %y = arith.mulf %l, %k : f32 %z = arith.addf %j, %y : f32"
for batch, axis, value, kind in [("", "", "%a", "memref<2x2xf32>"), ("batch_", "b, ", "%b", "memref<2x2x2xf32>")]:
    for side, inputs in TRANSPOSED.items():
        name = f"linalg.{batch}matmul_transpose_{side}"
        maps = ", ".join(f"affine_map<({axis}m, n, k) -> ({axis}{axes})>" for axes in (*inputs, "m, n"))
        operands = f"ins({value}, {value} : {kind}, {kind}) outs({value} : {kind})"
        generic = f'"{name}"({value}, {value}, {value}) <{{operandSegmentSizes = array<i32: 2, 1>}}> '
        generic += f"({{ {MULTIPLY_ADD} linalg.yield %z : f32 }}) : ({kind}, {kind}, {kind}) -> ()"
        today = f"linalg.{batch}matmul indexing_maps = [{maps}] {operands}"
        LINES += [(f"{name} {operands}", today), (generic, today)]

# Likewise, one line of a source's top level.
IDLE = "gpu.module @kernels { gpu.func @main() kernel { gpu.return } }"
KNOWN = "known_block_size = array<i32: 64, 1, 1>"
DECLARED = "llvm.func @outside() attributes {{memory_effects = #llvm.memory_effects<{}>}}".format
MEMBERS = [
    (IDLE.replace("kernel {", "attributes {gpu.kernel} {"), IDLE),
    (
        IDLE.replace("kernel {", f"attributes {{gpu.{KNOWN}, gpu.kernel}} {{"),
        IDLE.replace("kernel {", f"kernel attributes {{{KNOWN}}} {{"),
    ),
    (
        '"gpu.module"() ({ "gpu.func"() <{function_type = () -> ()}> ({ "gpu.return"() : () -> () }) '
        '{gpu.kernel, sym_name = "main"} : () -> () "gpu.module_end"() : () -> () }) {sym_name = "kernels"} : () -> ()',
        IDLE,
    ),
    (DECLARED(EFFECTS), DECLARED(f"{EFFECTS}, errnoMem = read, targetMem0 = write, targetMem1 = write")),
    (
        DECLARED(f"{EFFECTS}, errnoMem = none"),
        DECLARED(f"{EFFECTS}, errnoMem = none, targetMem0 = write, targetMem1 = write"),
    ),
]


def functions(lines):
    """One for each, so that the first is on line 3, the next on line 4, and so on."""
    each = [f"func.func @f{number}({ARGUMENTS}) {{ {line} return }}\n" for number, line in enumerate(lines)]
    return ALIASES + "".join(each) + IDLE


# A source shows only so many warnings.
BATCHES = [LINES[start : start + 12] for start in range(0, len(LINES), 12)]
PAIRS = [tuple(map(functions, zip(*batch, strict=True))) for batch in BATCHES] + MEMBERS


def test_each_spelling_is_read_as_todays(space):
    sources = {f"old{number}": old for number, (old, _) in enumerate(PAIRS)}
    sources |= {f"new{number}": new for number, (_, new) in enumerate(PAIRS)}
    said = space.project(["gfx942"], **sources).build("--until", "input", "-j", "1").json["diagnostics"]
    assert all(item["message"].startswith("older MLIR syntax; today it is") for item in said)
    assert not any("new" in item["file"] for item in said)
    for number, pair in enumerate(PAIRS):
        old, new = ((space.out / f"{age}{number}/00-input.mlir").read_text() for age in ("old", "new"))
        assert old == new
        lines = enumerate(zip(*map(str.splitlines, pair), strict=True), 1)
        changed = {line for line, (before, after) in lines if before != after}
        assert {item["line"] for item in said if item["file"] == f"kernels/old{number}.mlir"} == changed


def test_every_rule_is_tried():
    olds = [old for old, _ in PAIRS]
    for rule in shipped.table("data/older-syntax")["rule"]:
        pattern = re.compile(expanded(rule["pattern"]))
        assert any(rule["trigger"] in old and pattern.search(blanked(old)) for old in olds), rule["pattern"]


def test_todays_sources_are_left_alone():
    files = [*(ROOT / "examples").rglob("kernels/*.mlir"), *(ROOT / "tests/filecheck").glob("*.mlir")]
    assert files
    for file in files:
        assert spellings.modernised(file.read_text())[0] == file.read_text(), file


A, B = np.array([7, -3, 0, 100], np.int8), np.array([2, 5, -9, 100], np.int8)
X, Y = np.array([0.5, 2.25, 9, 1.5], np.float32), np.array([4, -1, np.nan, 1.25], np.float32)
UNSIGNED = ", cast = #linalg.type_fn<cast_unsigned>"
# The function, its cast, the inputs, and the result, in whose type the function is applied.
ELEMENTWISE = [
    ("sub", "", (X, Y), X - Y),
    ("div", "", (X, Y), X / Y),
    ("max_signed", "", (X, Y), np.maximum(X, Y)),
    ("powf", "", (X, Y), X**Y),
    ("mul", "", (X, np.float32(3)), X * 3),
    ("mul", "", (A, B), A.astype(np.int32) * B),
    ("div", "", (A, B), np.trunc(A / B).astype(np.int8)),
    ("min_unsigned", "", (A, B), np.minimum(A.view(np.uint8), B.view(np.uint8)).view(np.int8)),
    ("add", UNSIGNED, (A, B), A.view(np.uint8).astype(np.int32) + B.view(np.uint8)),
    ("add", UNSIGNED, (A, X), A.view(np.uint8) + X),
    ("add", "", (X, A), X.astype(np.int32) + A),
    ("add", "", (A > 0, B > 2), (A > 0) | (B > 2)),
    ("reciprocal", "", (X,), 1 / X),
    ("square", "", (A,), A.astype(np.float32) ** 2),
    ("round", "", (X,), np.floor(X + 0.5)),
]


def type_of(value):
    element = "i1" if value.dtype == bool else f"{value.dtype.kind}{value.itemsize * 8}"
    return f"memref<4x{element}>" if value.shape else element


def elementwise_kernel(name, fun, cast, inputs, result):
    arity, types = ("unary", "binary")[len(inputs) - 1], list(map(type_of, inputs))
    values = [f"%in{position}" for position in range(len(inputs))]
    arguments = ", ".join(f"{value}: {kind}" for value, kind in zip(values, types, strict=True))
    op = f"linalg.elemwise_{arity} {{fun = #linalg.{arity}_fn<{fun}>{cast}}}"
    op += f" ins({', '.join(values)} : {', '.join(types)}) outs(%out : {type_of(result)})"
    return f"gpu.func @{name}({arguments}, %out: {type_of(result)}) kernel {{\n{op}\ngpu.return }}\n"


def test_elementwise_ops_keep_their_values(space):
    source = "".join(elementwise_kernel(f"k{number}", *row) for number, row in enumerate(ELEMENTWISE))
    for kernels in loaded(space, f"gpu.module @kernels {{\n{source}}}", "gfx942,gfx1100"):
        for number, (fun, _, inputs, result) in enumerate(ELEMENTWISE):
            out = np.zeros_like(result)
            kernels.launch(f"k{number}", *inputs, out)
            np.testing.assert_allclose(out, result, rtol=1e-6, err_msg=fun)


def test_sizes_of_a_launch_keep_their_values(space):
    body = """%block = rocdl.workgroup.dim.y : i32
    %grid = rocdl.grid.dim.x : i32
    %both = vector.from_elements %block, %grid : vector<2xi32>
    memref.store %both, %out[] : memref<vector<2xi32>>"""
    for kernels in loaded(space, kernel("%out: memref<vector<2xi32>>", body), "gfx942,gfx1100"):
        kernels.launch("main", out := np.zeros(2, np.int32), grid=5, block=(2, 3))
        assert out.tolist() == [3, 5]


def test_an_older_mfma_is_one_instruction(space):
    space.project(["gfx942"], a=case("older-mfma-sizes-in-dict"), b=case("older-mfma-generic-enum")).build("-j", "1")
    for name in "ab":
        code = disassembly(space.hsaco("gfx942", name, "dev"))
        assert re.findall(r"v_mfma\w+", code) == ["v_mfma_f32_16x16x16_f16"]


def test_what_cannot_be_worked_out_is_refused_at_its_line(space):
    lines = {
        "kind": '%r = "vector.splat"(%f) : (f32) -> !row '
        '%y = "memref.atomic_rmw"(%f, %m, %n) <{kind = 3 : i64}> : (f32, !buffer, index) -> f32',
        "variable": "%r = rocdl.cvt.f32.fp8 %i[%i] : f32",
        "dynamic": "%d = memref.cast %m : !buffer to memref<?xf32> "
        "%r = memref.expand_shape %d [[0, 1]] : memref<?xf32> into memref<?x2xf32>",
    }
    errors = errors_of(space, {name: functions([line]) for name, line in lines.items()})
    assert all(line in errors[name][0] for name, line in lines.items())
    assert "means another operation in older MLIR" in errors["kind"][1]
