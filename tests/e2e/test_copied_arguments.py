"""Arrays that a kernel cannot take as they lie, and that go as copies."""

import ml_dtypes
import numpy as np
import pytest
from running import simulated
from support import kernel

from rocdl_build import ConfigError


def adding_one(element, layout=""):
    """It reads through its second argument what it wrote through its first."""
    kind = f"memref<4x{element}{layout}>"
    body = f"""%one = arith.constant 1 : {element}
    %x = memref.load %a[%t] : {kind}
    %y = arith.addi %x, %one : {element}
    memref.store %y, %a[%t] : {kind}
    %z = memref.load %b[%t] : {kind}
    %w = arith.addi %z, %one : {element}
    memref.store %w, %b[%t] : {kind}"""
    return kernel(f"%a: {kind}, %b: {kind}", body)


@pytest.mark.parametrize(
    ("element", "dtype", "option"),
    [("index", np.int64, "index-bitwidth=32"), ("i4", ml_dtypes.int4, "pack-sub-byte=true")],
)
def test_an_array_that_is_given_twice_is_one_copy(space, element, dtype, option):
    (kernels,) = simulated(space, adding_one(element), "gfx942", "--set", option)
    data = np.arange(5).astype(dtype)
    kernels.launch("main", data[:4], data[:4], block=4)
    assert data.tolist() == [2, 3, 4, 5, 4]
    with pytest.raises(ConfigError, match=r"argument 1 .* overlaps argument 0"):
        kernels.launch("main", data[:4], data[1:], block=4)


def test_a_narrowed_view_keeps_its_strides(space):
    source = adding_one("index", ", strided<[-2], offset: ?>")
    (kernels,) = simulated(space, source, "gfx942", "--set", "index-bitwidth=32")
    data = np.arange(9) * 10
    kernels.launch("main", data[6::-2], data[7::-2], block=4)
    assert data.tolist() == [1, 11, 21, 31, 41, 51, 61, 71, 80]
