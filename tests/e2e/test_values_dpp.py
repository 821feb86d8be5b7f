"""DPP and the permutations of rows, against NumPy's own rolls and flips."""

import numpy as np
import pytest
from running import loaded
from support import kernel

# A lane's value is its number plus one, so that zero stands for no lane.
LANES = np.arange(1, 65)
ROWS, OLD = LANES.reshape(4, 16), -1
ANY_CHIP = {
    "quad_perm([2 : i32, 0 : i32, 3 : i32, 3 : i32])": LANES.reshape(-1, 4)[:, [2, 0, 3, 3]],
    "row_shl(3 : i32)": np.pad(ROWS[:, 3:], ((0, 0), (0, 3))),
    "row_shr(5 : i32)": np.pad(ROWS[:, :-5], ((0, 0), (5, 0))),
    "row_ror(2 : i32)": np.roll(ROWS, 2, axis=1),
    "row_mirror": ROWS[:, ::-1],
    "row_half_mirror": LANES.reshape(-1, 8)[:, ::-1],
}
BEFORE_RDNA = {
    "wave_shl": np.append(LANES[1:], 0),
    "wave_shr": np.append(0, LANES[:-1]),
    "wave_rol": np.roll(LANES, -1),
    "wave_ror": np.roll(LANES, 1),
}
ALL = np.ones(64, bool)


def results(kernels, count, active=ALL):
    out = np.full((count, 64), OLD, np.int32)
    kernels.launch("main", active, out, block=(64,))
    return out


def moving(ops):
    """The active threads run each op on %x, with %old, and keep the results."""
    lines = [
        f"%r{n} = {op}\n%n{n} = arith.constant {n} : index\nmemref.store %r{n}, %out[%n{n}, %t] : memref<?x64xi32>"
        for n, op in enumerate(ops)
    ]
    body = """%i = arith.index_cast %t : index to i32
    %one = arith.constant 1 : i32
    %x = arith.addi %i, %one : i32
    %old = arith.constant -1 : i32
    %low = arith.constant 0x01234567 : i32
    %high = arith.constant 0x7bcdef00 : i32
    %runs = memref.load %active[%t] : memref<64xi1>
    scf.if %runs {"""
    return kernel("%active: memref<64xi1>, %out: memref<?x64xi32>", "\n".join([body, *lines, "}"]))


def dpp(control, attributes=""):
    return f"amdgpu.dpp %old %x {control} {{{attributes}}} : i32"


def fetched(sources, active, otherwise):
    sources = np.ravel(sources)
    return np.where(active, np.where((sources > 0) & active[sources - 1], sources, otherwise), OLD)


@pytest.mark.parametrize(("chips", "controls"), [("gfx900,gfx942", ANY_CHIP | BEFORE_RDNA), ("gfx1100", ANY_CHIP)])
def test_every_control(space, chips, controls):
    bounds = {"false": OLD, "true": 0}
    ops = [dpp(control, f"bound_ctrl = {bound}") for control in controls for bound in bounds]
    for kernels in loaded(space, moving(ops), chips):
        for active in (ALL, LANES % 3 != 0):
            expected = [fetched(each, active, otherwise) for each in controls.values() for otherwise in bounds.values()]
            np.testing.assert_array_equal(results(kernels, len(ops), active), expected)


def test_masks_and_broadcasts(space):
    ops = [
        dpp("row_mirror", "row_mask = 5 : i32, bank_mask = 9 : i32, bound_ctrl = true"),
        dpp("row_bcast_15", "row_mask = 10 : i32"),
        dpp("row_bcast_31", "row_mask = 12 : i32"),
    ]
    (kernels,) = loaded(space, moving(ops), "gfx942")
    enabled = np.outer([1, 0, 1, 0], np.repeat([1, 0, 0, 1], 4))
    expected = [
        np.where(enabled, ROWS[:, ::-1], OLD).ravel(),
        np.repeat([OLD, 16, OLD, 48], 16),
        np.repeat([OLD, 32], 32),
    ]
    np.testing.assert_array_equal(results(kernels, 3), expected)


@pytest.mark.parametrize("wave", [32, 64])
def test_permutations_of_rows(space, wave):
    other_rows, next_column = ROWS[[1, 0, 3, 2]], np.roll(np.arange(16), -1)
    chosen = other_rows[:, [7, 6, 5, 4, 3, 2, 1, 0, 0, 0, 15, 14, 13, 12, 11, 7]]
    cases = {
        "rocdl.update.dpp %old, %x with 339, 15, 15, false : i32": (ROWS[:, [3] * 16], OLD),
        "rocdl.update.dpp %old, %x with 357, 15, 15, true : i32": (ROWS[:, np.arange(16) ^ 5], 0),
        "rocdl.permlanex16 %old, %x, %low, %high, false, false : i32, i32": (chosen, OLD),
        "rocdl.permlanex16 %old, %x, %low, %high, false, true : i32, i32": (chosen, 0),
        "rocdl.permlane16.var %old, %x, %x, false, false : (i32, i32, i32) -> i32": (ROWS[:, next_column], OLD),
        "rocdl.permlanex16.var %old, %x, %x, false, true : (i32, i32, i32) -> i32": (other_rows[:, next_column], 0),
    }
    (kernels,) = loaded(space, moving(cases), "gfx1201", "--set", f"wave-size={wave}")
    for active in (ALL, LANES % 3 != 0):
        expected = [fetched(sources, active, otherwise) for sources, otherwise in cases.values()]
        np.testing.assert_array_equal(results(kernels, len(cases), active), expected)
