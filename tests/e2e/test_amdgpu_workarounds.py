"""The faults that the amdgpu steps make up for, each shown with its step dropped."""

import re

import pytest
from ops.table import COLUMNS, Launcher, rows_of
from support import case, disassembly, kernel

import rocdl_build


def build_row(space, step, column, subject, form, status):
    """One row of the op table, which tests/ops shows to be right with the step."""
    row = next(row for row in rows_of(subject) if form in str(row))
    source = f"gpu.module @kernels {{\n{row.function('main')}}}"
    return row, space.without([step], COLUMNS[column][0], source).build(status=status).err


def error_without(space, *row):
    return build_row(space, *row, status=1)[1]


def assert_wrong_without(space, step, column, subject, form):
    row, _ = build_row(space, step, column, subject, form, status=0)
    with pytest.raises(AssertionError, match="Mismatched elements"):
        row.check(Launcher(rocdl_build.load_kernels(space.out, "k"), "main", column))


def test_without_amdgpu_operands(space):
    assert_wrong_without(space, "amdgpu-operands", "cdna3", "amdgpu_memory", "indexOffset")


def test_without_buffer_ranges(space):
    space.without(["buffer-ranges"], "gfx942", case("buffer-over-4gib")).build()
    # The size, which has wrapped from 5 GiB to 1, has the bits of this float.
    assert re.search(r"s_mov_b32 s\d+, 2\.0", disassembly(space.hsaco("gfx942", module="m")))


def test_without_fat_memrefs(space):
    assert "crashed" in error_without(space, "fat-memrefs", "cdna3", "amdgpu_memory", "a swap of f64")


def test_without_buffer_atomic_loops(space):
    assert "is not on this chip" in error_without(space, "buffer-atomic-loops", "gcn5", "amdgpu_memory", "atomic_fadd")


def test_without_dpp_words(space):
    assert "crashed" in error_without(space, "dpp-words", "cdna3", "amdgpu_lanes", "any type")


def test_without_fp8_upper_pair(space):
    assert "rocdl.cvt.pk.f32" in error_without(space, "fp8-upper-pair", "rdna4", "amdgpu_conversions", "OCP")


def test_without_amdgpu_apart(space):
    assert "amdgpu.wmma" in error_without(space, "amdgpu-apart", "gfx11.7", "amdgpu_matrix", "8 terms a lane, and")


def code_for_wait(space, dropped, chip, counter):
    body = f"memref.store %t, %out[%t] : memref<?xindex>\namdgpu.memory_counter_wait {counter}"
    space.without(dropped, chip, kernel("%out: memref<?xindex>", body)).build()
    return disassembly(space.hsaco(chip))


def test_without_store_counter_waits(space):
    assert "s_waitcnt_vscnt null, 0x0" in code_for_wait(space, [], "gfx1100", "store(0)")
    assert "vscnt" not in code_for_wait(space, ["store-counter-waits"], "gfx1100", "store(0)")


def test_without_largest_counter_waits(space):
    assert not re.search(r"s_wait_storecnt 0x(0|40)\b", code_for_wait(space, [], "gfx1201", "store(64)"))
    assert "s_wait_storecnt 0x40" in code_for_wait(space, ["largest-counter-waits"], "gfx1201", "store(64)")
