"""Deals matrices to the lanes of a wave, element by element."""

import numpy as np


def mfma_input(matrices):
    blocks, size, depth = matrices.shape
    lanes = np.zeros((64, blocks * size * depth // 64), matrices.dtype)
    for block, row, k in np.ndindex(matrices.shape):
        group, element = divmod(k, lanes.shape[1])
        lanes[(group * blocks + block) * size + row, element] = matrices[block, row, k]
    return lanes


def mfma_output(matrices, element):
    _, size, _ = matrices.shape
    lanes = np.zeros((64, matrices.size // 64), matrices.dtype)
    for block, i, j in np.ndindex(matrices.shape):
        if element == "f64":
            place = (16 * i + 4 * block + j, 0) if size == 4 else (16 * (i % 4) + j, i // 4)
        elif size == 32:
            place = 32 * (i // 4 % 2) + j, 16 * block + 4 * (i // 8) + i % 4
        else:
            place = (4 * block + j, i) if size == 4 else (16 * (i // 4) + j, 4 * block + i % 4)
        lanes[place] = matrices[block, i, j]
    return lanes


def wmma_input(matrix, element, is_rdna3, wave):
    if is_rdna3:
        return np.tile(matrix, (wave // 16, 1))
    # A lane has eight i4 or more, so the upper half of a wave of 64 may have nothing to hold.
    terms = max(matrix.size // wave, 8 if element == "i4" else 1)
    lanes = np.concatenate(np.split(matrix, matrix.shape[1] // terms, axis=1))
    return np.pad(lanes, ((0, wave - len(lanes)), (0, 0)), constant_values=1)


def wmma_output(matrix, is_rdna3, wave):
    lanes = np.zeros((wave, 256 // wave), matrix.dtype)
    for i, j in np.ndindex(16, 16):
        if is_rdna3:
            lanes[(16 * i + j) % wave, 16 * i // wave] = matrix[i, j]
        else:
            lanes[16 * (i // 8) + j + (32 * (i // 4 % 2) if wave == 64 else 0), i % lanes.shape[1]] = matrix[i, j]
    return lanes
