"""The gpu ops that tell a thread where it is."""

import numpy as np
from ops.table import Row

GRID, BLOCK = (3, 2, 2), (10, 5, 3)
OUT = "memref<19x1800xi32>"
IDS = [
    f"gpu.{name} {axis}" for name in ("thread_id", "block_id", "block_dim", "grid_dim", "global_id") for axis in "xyz"
]
WAVES = ["gpu.lane_id", "gpu.subgroup_id", "gpu.num_subgroups", "gpu.subgroup_size"]


def body(bound=""):
    lines = [f"%v{k} = {op} {bound}" for k, op in enumerate(IDS + WAVES[:1])]
    lines += [f"%v{k} = {op} {bound} : index" for k, op in enumerate(WAVES[1:], 16)]
    lines.append("%n = affine.linearize_index [%v5, %v4, %v3, %v2, %v1, %v0] by (2, 2, 3, 3, 5, 10) : index")
    for k in range(19):
        lines.append(f"%i{k} = arith.index_cast %v{k} : index to i32\n%c{k} = arith.constant {k} : index")
        lines.append(f"memref.store %i{k}, %out[%c{k}, %n] : {OUT}")
    return "\n".join(lines)


def check(launch):
    launch(out := np.zeros((19, 1800), np.int32), grid=GRID, block=BLOCK)
    places = np.indices((*GRID[::-1], *BLOCK[::-1])).reshape(6, -1)[::-1]
    thread, block, ones = places[:3], places[3:], np.ones(1800, int)
    in_block, wave = np.arange(1800) % 150, launch.wave_size
    sizes = np.array(BLOCK)[:, None] * ones
    right = [*thread, *block, *sizes, *np.array(GRID)[:, None] * ones, *(block * sizes + thread)]
    np.testing.assert_array_equal(out, [*right, in_block % wave, in_block // wave, -(-150 // wave) * ones, wave * ones])


OPS = " ".join(dict.fromkeys(op.split()[0] for op in IDS + WAVES))
KNOWN = "known_block_size = array<i32: 10, 5, 3>, known_grid_size = array<i32: 3, 2, 2>"
ROWS = [
    Row(OPS, "x, y, z; a partial last wave", f"%out: {OUT}", body(), check),
    Row(OPS, "upper_bound", f"%out: {OUT}", body("upper_bound 64"), check),
    Row(OPS, "known sizes", f"%out: {OUT}", body(), check, attributes=KNOWN),
    Row(OPS, "32-bit index", f"%out: {OUT}", body(), check, options={"index-bitwidth": 32}),
]
