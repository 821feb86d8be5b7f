"""The linalg pipeline on tensors and buffers, by its values. No size divides a block or a tile."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from portable import Program, check_all, generic

CHIPS = "gfx942,gfx1100"


def filled(name, kind, value, element="f32", sizes=""):
    return f"""{name}_value = arith.constant {value} : {element}
    {name}_empty = tensor.empty({sizes}) : {kind}
    {name} = linalg.fill ins({name}_value : {element}) outs({name}_empty : {kind}) -> {kind}
    """


def softmax(x, axis):
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def softmax_of(spec, axis, tolerance=1e-5):
    body = f"%r = linalg.softmax dimension({axis}) ins(%a : !a) outs(%a : !a) -> !a"
    return Program(spec, spec, body, lambda a: softmax(a, axis), 1, tolerance)


def reduction(spec, start, op, axes, reference, kernels=1):
    body = f"%r = linalg.reduce {{ arith.{op} }} ins(%a : !a) outs(%b : !b) dimensions = {list(axes)}"
    return Program(f"{spec} {start}", start, body, lambda a, b: reference(reference.reduce(a, axes), b), kernels)


def add_itself(spec):
    return Program(spec, spec, "%r = linalg.add ins(%a, %a : !a, !a) outs(%a : !a) -> !a", lambda a: a + a, 1)


ELEMENTWISE = {
    "fused": Program(
        "?100x70xf32 ?100x70xf32 70xf32",
        "?100x70xf32",
        """%sum = arith.addf %a, %b : !a
        %square = linalg.mul ins(%sum, %sum : !a, !a) outs(%a : !a) -> !a
        %wide = linalg.broadcast ins(%c : !c) outs(%a : !a) dimensions = [0]
        %less = arith.subf %square, %wide : !a
        %both = arith.addf %less, %sum : !a
        %r = math.absf %both : !a""",
        lambda a, b, c: abs((a + b) ** 2 - c + a + b),
        kernels=1,
    ),
    "rank0": add_itself("f32"),
    "rank5": add_itself("2x1x?3x5x?7xi16"),
    "nothing": add_itself("?0x3xf32"),
    "transpose": Program(
        "3x?50x21xf16 21x3x?50xf16",
        "21x3x?50xf16",
        "%r = linalg.transpose ins(%a : !a) outs(%b : !b) permutation = [2, 0, 1]",
        lambda a, b: a.transpose(2, 0, 1),
        kernels=1,
    ),
    "pad": Program(
        "?9x11xf32",
        "?12x18xf32",
        """%seven = arith.constant 7.0 : f32
        %r = tensor.pad %a low[1, 3] high[2, 4] { ^bb0(%i: index, %j: index): tensor.yield %seven : f32 } : !a to !r""",
        lambda a: np.pad(a, [(1, 2), (3, 4)], constant_values=7),
    ),
    "table": Program(
        "90xi32",
        "90xi32",
        "%table = arith.constant dense<[10, 20, 30, 40]> : tensor<4xi32>\n%r = "
        + generic(
            "i->i",
            "p",
            "%a:!a:i32",
            "%a:!a:i32",
            """%three = arith.constant 3 : index
        %at = linalg.index 0 : index
        %place = arith.andi %at, %three : index
        %entry = tensor.extract %table[%place] : tensor<4xi32>
        %sum = arith.addi %entry, %x : i32
        linalg.yield %sum : i32""",
            "!r",
        ),
        lambda a: a + np.resize([10, 20, 30, 40], 90),
        kernels=1,
    ),
    "pieces": Program(
        "6x10xf32 ?3x10xf32",
        "?9x10xf32 3x4xf32",
        """%r = tensor.concat dim(0) %a, %b : (!a, !b) -> !r
        %s = tensor.extract_slice %a[1, 2] [3, 4] [2, 2] : !a to !s""",
        lambda a, b: (np.concatenate([a, b]), a[1::2, 2::2]),
    ),
    "packed": Program(
        "13x10xf32",
        "4x5x4x2xf32 13x10xf32",
        """%zero = arith.constant 0.0 : f32
        %tiles = tensor.empty() : !r
        %r = linalg.pack %a padding_value(%zero : f32) inner_dims_pos = [0, 1] inner_tiles = [4, 2] into %tiles : !a -> !r
        %twice = arith.addf %r, %r : !r
        %s = linalg.unpack %twice inner_dims_pos = [0, 1] inner_tiles = [4, 2] into %a : !r -> !a""",
        lambda a: (np.pad(a, [(0, 3), (0, 0)]).reshape(4, 4, 5, 2).transpose(0, 2, 1, 3), 2 * a),
    ),
    "on_buffers": Program(
        "?9x70xf32 70xf32 ?9x70xf32",
        "",
        """%n = memref.dim %a, %c0 : !a
        %wide = memref.alloc(%n) : !a
        linalg.broadcast ins(%b : !b) outs(%wide : !a) dimensions = [0]
        linalg.mul ins(%a, %wide : !a, !a) outs(%a : !a)
        linalg.sub ins(%c, %a : !c, !a) outs(%c : !c)
        linalg.add ins(%c, %c : !c, !c) outs(%c : !c)
        memref.dealloc %wide : !a""",
        lambda a, b, c: 2 * (c - a * b),
        kernels=1,
    ),
    "both_returned": Program(
        "70xi32",
        "70xi32 70xi32",
        "%r = arith.muli %a, %a : !a\n%s = arith.addi %r, %a : !a",
        lambda a: (a * a, a * a + a),
        kernels=1,
    ),
    "diagonal": Program(
        "9xf32 9x9xf32",
        "9x9xf32",
        "%r = " + generic("i->ii", "p", "%a:!a:f32", "%b:!b:f32", "linalg.yield %x : f32", "!r"),
        lambda a, b: np.where(np.eye(9), a, b),
    ),
    "in_place": Program("?70xf64 ?70xf64", "", "linalg.sub ins(%b, %a : !b, !a) outs(%b : !b)", lambda a, b: b - a, 1),
}

REDUCTIONS = {
    "rows": reduction("?5x?300xf32", "?5xf32", "addf", (1,), np.add),
    "short_rows": reduction("70x3xi32", "70xi32", "minsi", (1,), np.minimum),
    "columns": reduction("?37x?70xf16", "?70xf16", "maximumf", (0,), np.maximum),
    "few_columns": reduction("100x3xi8", "3xi8", "xori", (0,), np.bitwise_xor),
    "two_axes": reduction("7x3x40xi64", "3xi64", "maxsi", (0, 2), np.maximum),
    "total": reduction("?70x?61xf32", "f32", "addf", (0, 1), np.add, kernels=2),
    "small_total": reduction("100xbf16", "bf16", "minnumf", (0,), np.minimum),
    "no_terms": reduction("?0xf32", "f32", "addf", (0,), np.add, kernels=2),
    "long_f16": Program(
        "1x40xf16",
        "1x40xf16",
        filled("%ones", "tensor<1x3000xf16>", 1.0, "f16")
        + filled("%more", "tensor<3000x40xf16>", 1.0, "f16")
        + "%r = linalg.matmul ins(%ones, %more : tensor<1x3000xf16>, tensor<3000x40xf16>) outs(%a : !a) -> !a",
        lambda a: a + 3000,
    ),
    "from_fill": Program(
        "5x100xf32",
        "5xf32",
        filled("%start", "!r", 3.0)
        + "%r = linalg.reduce { arith.addf } ins(%a : !a) outs(%start : !r) dimensions = [1]",
        lambda a: a.sum(1) + 3,
        kernels=1,
    ),
    "moments": Program(
        "3x90xf32 3xf32",
        "3xf32 3xf32",
        "%r, %s = "
        + generic(
            "ij->i,i",
            "pr",
            "%a:!a:f32",
            "%b:!b:f32 %b:!b:f32",
            """%square = arith.mulf %x, %x : f32
        %sum = arith.addf %o, %x : f32
        %squares = arith.addf %square, %p : f32
        linalg.yield %sum, %squares : f32, f32""",
            "!r, !s",
        ),
        lambda a, b: (a.sum(1) + b, (a * a).sum(1) + b),
        kernels=1,
    ),
    "softmax": softmax_of("?3x?300xf32", 1),
    "softmax_down": softmax_of("2x9x40xf16", 1, 2e-3),
    "softmax_alone": softmax_of("70xf64", 0),
    "matvec": Program(
        "37x70xf32 70xf32 37xf32", "", "linalg.matvec ins(%a, %b : !a, !b) outs(%c : !c)", lambda a, b, c: c + a @ b, 1
    ),
    "convolution": Program(
        "2x9x8x3xf32 3x2x3x5xf32 2x4x6x5xf32",
        "2x4x6x5xf32",
        """%r = linalg.conv_2d_nhwc_hwcf {strides = dense<[2, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}
          ins(%a, %b : !a, !b) outs(%c : !c) -> !c""",
        lambda a, b, c: c + np.einsum("nhwcij,ijcf->nhwf", sliding_window_view(a, (3, 3), (1, 2))[:, ::2, ..., ::2], b),
        kernels=1,
    ),
    "pooling": Program(
        "1x3x?9x7xf32 1x3x?4x3xf32",
        "1x3x?4x3xf32",
        """%window = tensor.empty() : tensor<3x3xf32>
        %r = linalg.pooling_nchw_max {strides = dense<2> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
          ins(%a, %window : !a, tensor<3x3xf32>) outs(%b : !b) -> !b""",
        lambda a, b: np.maximum(b, sliding_window_view(a, (3, 3), (2, 3))[:, :, ::2, ::2].max((4, 5))),
        kernels=1,
    ),
}

ZERO_POINT = '%zp = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>\n'
TOSA = {
    "lift": Program(
        "9x40xf32 1x40xf32",
        "9x40xf32",
        "%size = tosa.abs %a : (!a) -> !a\n%r = tosa.add %size, %b : (!a, !b) -> !a",
        lambda a, b: abs(a) + b,
        kernels=1,
    ),
    "broadcast_late": Program(
        "?5x?1xf32 ?1x?7xf32 ?5x?7xf32",
        "?5x?7xf32",
        """%twice = tosa.add %a, %a : (!a, !a) -> !r
        %sum = tosa.add %twice, %b : (!r, !b) -> !r
        %size = tosa.abs %sum : (!r) -> tensor<*xf32>
        %r = tosa.maximum %size, %c : (tensor<*xf32>, !c) -> !r""",
        lambda a, b, c: np.maximum(abs(2 * a + b), c),
        kernels=1,
    ),
    "flat_sum": Program(
        "4x6x5xi32",
        "4x1xi32",
        """%shape = tosa.const_shape {values = dense<[4, 30]> : tensor<2xindex>} : () -> !tosa.shape<2>
        %flat = tosa.reshape %a, %shape : (!a, !tosa.shape<2>) -> tensor<4x30xi32>
        %r = tosa.reduce_sum %flat {axis = 1 : i32} : (tensor<4x30xi32>) -> !r""",
        lambda a: a.reshape(4, 30).sum(1, keepdims=True),
    ),
    "layer": Program(
        "1x6x7x2xf32 3x3x3x2xf32 3xf32",
        "1x3x3x3xf32",
        ZERO_POINT
        + """%sums = tosa.conv2d %a, %b, %c, %zp, %zp {acc_type = f32, pad = array<i64: 1, 1, 1, 0>, stride = array<i64: 1, 1>,
          dilation = array<i64: 1, 1>} : (!a, !b, !c, tensor<1xf32>, tensor<1xf32>) -> tensor<1x6x6x3xf32>
        %r = tosa.avg_pool2d %sums, %zp, %zp {acc_type = f32, kernel = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>,
          stride = array<i64: 2, 2>} : (tensor<1x6x6x3xf32>, tensor<1xf32>, tensor<1xf32>) -> !r""",
        lambda a, b, c: (
            (
                c
                + np.einsum(
                    "nhwcij,fijc->nhwf",
                    sliding_window_view(np.pad(a, [(0, 0), (1, 1), (1, 0), (0, 0)]), (3, 3), (1, 2)),
                    b,
                )
            )
            .reshape(1, 3, 2, 3, 2, 3)
            .mean((2, 4))
        ),
    ),
}


def test_elementwise_ops_and_moves(space):
    check_all(space, ELEMENTWISE, CHIPS)


def test_reductions(space):
    check_all(space, REDUCTIONS, CHIPS)


def test_tosa(space):
    check_all(space, TOSA, "gfx1201")
