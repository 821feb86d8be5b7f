"""Each kernel against NumPy. `rocdl-build test` calls these once for each variant and chip."""

import ml_dtypes
import numpy as np


def random(*shape, dtype=np.float32):
    return np.random.default_rng(0).standard_normal(shape).astype(dtype)


def layer_norm(kernels):
    for width in (5, 200):
        data = random(3, width) + 100
        centred = data - data.mean(axis=1, keepdims=True, dtype=np.float64)
        kernels.launch("layer_norm", data, 1e-5, grid=3, block=kernels.wave_size)
        np.testing.assert_allclose(data, centred / np.sqrt(centred.var(axis=1, keepdims=True) + 1e-5), atol=1e-4)


def matmul(kernels):
    tile, dtype = kernels.params["tile"], {"f16": np.float16, "bf16": ml_dtypes.bfloat16}[kernels.params["type"]]
    a, bt = np.split(random(192, 96, dtype=dtype), [64])
    c = np.full((64, 128), np.nan, np.float32)
    kernels.launch("matmul", a, bt, c, grid=(128 // tile, 64 // tile), block=4 * kernels.wave_size)
    np.testing.assert_allclose(c, a.astype(np.float64) @ bt.astype(np.float64).T, rtol=1e-4, atol=1e-3)


def perceptron(kernels):
    x, w1, w2 = (random(*shape, dtype=np.float16) / 4 for shape in [(70, 100), (100, 72), (72, 10)])
    b1, b2 = random(72), random(10)
    hidden = np.maximum(x.astype(np.float64) @ w1 + b1, 0).astype(np.float16)
    powers = np.exp(hidden.astype(np.float64) @ w2 + b2)
    chances = kernels.call("forward", x, w1, b1, w2, b2)
    np.testing.assert_allclose(chances, powers / powers.sum(axis=1, keepdims=True), rtol=5e-3)


def rope(kernels):
    half = kernels.params["size"] // 2
    data = random(7, half, 2)
    angles = np.outer(np.arange(7), float(kernels.params["base"]) ** (-np.arange(half) / half))
    turned = (data[..., 0] + 1j * data[..., 1]) * np.exp(1j * angles)
    kernels.launch("rope", data, grid=7, block=half)
    np.testing.assert_allclose(data[..., 0] + 1j * data[..., 1], turned, atol=1e-5)


def softmax(kernels):
    # Rows that are narrower than a wave, and rows that are no multiple of one.
    for width in (5, 200):
        data = random(3, width) * 10
        powers = np.exp(data.astype(np.float64))
        kernels.launch("softmax", data, grid=3, block=kernels.wave_size)
        np.testing.assert_allclose(data, powers / powers.sum(axis=1, keepdims=True), rtol=1e-4)


def transpose(kernels):
    matrix, out = random(64, 96), np.zeros((96, 64), np.float32)
    kernels.launch("transpose", matrix, out, grid=(3, 2), block=(32, 8))
    np.testing.assert_array_equal(out, matrix.T)


def vector_add(kernels):
    a, b = random(2, 1000)
    c = np.zeros_like(a)
    kernels.call("vector_add", a, b, c)
    np.testing.assert_array_equal(c, a + b)
