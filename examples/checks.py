"""Each kernel against NumPy. `rocdl-build test` calls these once for each variant and chip."""

import numpy as np


def random(*shape, dtype=np.float32):
    return np.random.default_rng(0).standard_normal(shape).astype(dtype)


def matmul(kernels):
    a, bt = random(2, 256, 256, dtype=np.float16)
    c = np.full((256, 256), np.nan, np.float32)
    kernels.launch("matmul", a, bt, c, grid=(16, 16), block=kernels.wave_size)
    np.testing.assert_allclose(c, a.astype(np.float64) @ bt.astype(np.float64).T, rtol=1e-4, atol=1e-3)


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
