"""What the host hands to a kernel arrives as the source says."""

import re

import numpy as np
import pytest
from hosts import LDS, function, launch
from running import simulated
from support import disassembly, kernel

import rocdl_build

BOTH_WAVES = "gfx942,gfx1100"
DATA = "memref<64xi32>"


def mirror(name, tile, taking, after=""):
    """Reverses %data through %tile."""
    body = f"""%x = memref.load %data[%t] : {DATA}
    memref.store %x, %tile[%t] : {tile}
    gpu.barrier
    %last = arith.subi %c64, %c1 : index %other = arith.subi %last, %t : index
    %y = memref.load %tile[%other] : {tile}
    memref.store %y, %data[%t] : {DATA}"""
    return function(f"%data: {DATA}", f"{taking}\n{launch(body, '%c64')}\n{after}", name)


ROWS, ROW = f"memref<2x64xi32, {LDS}>", f"memref<64xi32, strided<[1], offset: 64>, {LDS}>"
OWN = "memref<1xi32, #gpu.address_space<private>>"
CAPTURES = (
    mirror("heap", "memref<64xi32, 3>", "%tile = memref.alloc() : memref<64xi32, 3>", "memref.dealloc %tile : memref<64xi32, 3>")
    + mirror("view", ROW, f"%rows = memref.alloca() : {ROWS} %tile = memref.subview %rows[1, 0][1, 64][1, 1] : {ROWS} to {ROW}")
    + mirror("global", "memref<64xi32, 3>", "%tile = memref.get_global @tile : memref<64xi32, 3>")
    + 'memref.global "private" @tile : memref<64xi32, 3> = uninitialized\n'
    + function(
        f"%data: {DATA}",
        f"%own = memref.alloca() : {OWN}\n"
        + launch(
            f"""%x = memref.load %data[%t] : {DATA} memref.store %x, %own[%c0] : {OWN}
            gpu.barrier
            %last = arith.subi %c64, %c1 : index %other = arith.subi %last, %t : index
            %y = memref.load %own[%c0] : {OWN} memref.store %y, %data[%other] : {DATA}""",
            "%c64",
        ),
        "private",
    )
    + function(
        f"%data: {DATA}",
        f"""%any = memref.cast %data : {DATA} to memref<*xi32>
        call @unranked(%any) : (memref<*xi32>) -> ()""",
        "ranked",
    )
    + function(
        "%any: memref<*xi32>",
        launch(
            """%data = memref.cast %any : memref<*xi32> to memref<?xi32>
            %size = memref.dim %any, %c0 : memref<*xi32> %rank = memref.rank %any : memref<*xi32>
            %last = arith.subi %size, %rank : index %other = arith.subi %last, %t : index
            %x = arith.index_cast %other : index to i32 memref.store %x, %data[%t] : memref<?xi32>""",
            "%c64",
        ),
        "unranked",
    )
)  # fmt: skip


def test_on_chip_buffers_and_unranked_memrefs_from_outside_a_launch(space):
    for kernels in simulated(space, CAPTURES, BOTH_WAVES):
        for name in ("heap", "view", "global", "private", "ranked"):
            data = np.arange(64, dtype=np.int32)
            kernels.call(name, data)
            np.testing.assert_array_equal(data, np.arange(64)[::-1], err_msg=name)
    assert space.figures("gfx942", module="heap_kernel")["lds"] == 256


BYTES = f"memref<?xi8, {LDS}>"
# It keeps three bytes of static LDS alive, and needs the size in a helper too.
DYNAMIC_LDS = kernel(
    "%out: memref<?xindex>, %at: index",
    f"""%c0 = arith.constant 0 : index %c1 = arith.constant 1 : index %c2 = arith.constant 2 : index
    %static = memref.alloca() : memref<3xi8, {LDS}>
    %seven = arith.constant 7 : i8
    memref.store %seven, %static[%t] : memref<3xi8, {LDS}>
    %bytes = gpu.dynamic_shared_memory : {BYTES}
    %size = memref.dim %bytes, %c0 : {BYTES}
    memref.store %size, %out[%c0] : memref<?xindex>
    %again = func.call @size() : () -> index
    memref.store %again, %out[%c1] : memref<?xindex>
    %x = memref.load %static[%at] : memref<3xi8, {LDS}>
    %wide = arith.index_cast %x : i8 to index
    memref.store %wide, %out[%c2] : memref<?xindex>""",
    beside=f"""func.func @size() -> index attributes {{no_inline}} {{
      %bytes = gpu.dynamic_shared_memory : {BYTES}
      %base, %offset, %size, %stride = memref.extract_strided_metadata %bytes : {BYTES} -> memref<i8, {LDS}>, index, index, index
      return %size : index
    }}""",
)


def sizes_seen(kernels, lds):
    out = np.zeros(3, np.int64)
    kernels.launch("main", out, 0, lds=lds)
    return out.tolist()


@pytest.mark.parametrize("bits", [32, 64])
def test_dynamic_lds_has_the_size_of_the_launch(space, bits):
    for kernels in simulated(space, DYNAMIC_LDS, BOTH_WAVES, "--set", f"index-bitwidth={bits}"):
        assert [sizes_seen(kernels, lds) for lds in (0, 5, 4096)] == [[0, 0, 7], [5, 5, 7], [4096, 4096, 7]]


def test_without_dynamic_lds_size(space):
    space.without(["dynamic-lds-size"], "gfx942", DYNAMIC_LDS).build()
    assert sizes_seen(rocdl_build.load_kernels(space.out, "k"), 4096) == [0, 0, 7]


def test_without_align_dynamic_lds(space):
    """The dynamic LDS starts where the static figure ends."""
    for dropped, start in (([], 16), (["align-dynamic-lds"], 3)):
        space.without(dropped, "gfx942", DYNAMIC_LDS).build()
        assert space.figures("gfx942")["lds"] == start


STATE = "memref<64xi32>"
TWO_KERNELS = f"""gpu.module @kernels {{
  memref.global "private" @state : {STATE} = dense<0>
  gpu.func @put(%x: i32) kernel {{
    %t = gpu.thread_id x %state = memref.get_global @state : {STATE}
    memref.store %x, %state[%t] : {STATE}
    gpu.return
  }}
  gpu.func @get(%out: {STATE}) kernel {{
    %t = gpu.thread_id x %state = memref.get_global @state : {STATE}
    %x = memref.load %state[%t] : {STATE} memref.store %x, %out[%t] : {STATE}
    gpu.return
  }}
}}"""


def test_kernels_of_one_gpu_module_share_its_globals(space):
    for kernels in simulated(space, TWO_KERNELS, BOTH_WAVES):
        out = np.ones(64, np.int32)
        kernels.launch("put", 9, block=32)
        kernels.launch("get", out, block=64)
        assert out.tolist() == [9] * 32 + [0] * 32
    # The simulator would not see LLVM fold the store or the load away.
    put, get = re.split(r"<get>:", disassembly(space.hsaco("gfx942")))
    assert re.search("(flat|global)_store", put) and re.search("(flat|global)_load", get)


def test_an_index_that_is_too_wide_at_run_time_is_a_fault(space):
    view = "memref<?xi32, strided<[?]>>"
    store = f"%x = arith.index_cast %n : index to i32 memref.store %x, %view[%c0] : {view}"
    body = f"""%view = memref.reinterpret_cast %data to offset: [0], sizes: [%c2], strides: [%stride] : {DATA} to {view}
    {launch(store, "%c1")}"""
    source = function(f"%data: {DATA}, %n: index, %stride: index", body)
    (kernels,) = simulated(space, source, "gfx942", "--set", "index-bitwidth=32")
    data = np.zeros(64, np.int32)
    kernels.call("f", data, -5, 1)
    assert data[0] == -5
    for arguments, position in (((2**32, 1), 0), ((0, 2**32), 1)):
        with pytest.raises(rocdl_build.KernelFault, match=f"argument {position} .* the index {2**32}, which has over"):
            kernels.call("f", data, *arguments)
