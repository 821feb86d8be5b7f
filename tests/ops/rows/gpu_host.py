"""The gpu ops of host code, and those that frame a kernel."""

import numpy as np
from hosts import IDLE_KERNEL, LDS, function, launch
from ops.table import Row

DATA, COLUMN, BYTES = "memref<4xi64>", "memref<4xi64, strided<[3], offset: 1>>", f"memref<?xi8, {LDS}>"
# The host copies %in to a column on the device, a kernel adds the size of its dynamic LDS to that, and another doubles
# it into registered memory. All of the device's matrix comes back as well.
PROGRAM = f"""gpu.module @kernels {{
  gpu.func @twice(%from: {COLUMN}, %to: {DATA}) kernel {{
    %t = gpu.thread_id x
    %x = memref.load %from[%t] : {COLUMN}
    %y = arith.addi %x, %x : i64
    memref.store %y, %to[%t] : {DATA}
    gpu.return
  }}
}}
"""
ADD_LDS_SIZE = f"""%bytes = gpu.dynamic_shared_memory : {BYTES}
%size = memref.dim %bytes, %c0 : {BYTES}
%more = arith.index_cast %size : index to i64
%x = memref.load %column[%t] : {COLUMN}
%y = arith.addi %x, %more : i64
memref.store %y, %column[%t] : {COLUMN}"""
PROGRAM += function(
    f"%in: {DATA}, %out: memref<4x3xi64>, %filler: i64, %lds: i32",
    f"""%first = arith.constant 0 : i32
    gpu.set_default_device %first
    %result = memref.alloc() : {DATA}
    %any = memref.cast %result : {DATA} to memref<*xi64>
    gpu.host_register %any : memref<*xi64>
    %start = gpu.wait async
    %matrix, %0 = gpu.alloc async [%start] () : memref<4x3xi64>
    %column = memref.subview %matrix[0, 1][4, 1][1, 1] : memref<4x3xi64> to {COLUMN}
    %1 = gpu.memset async [%0] %matrix, %filler : memref<4x3xi64>, i64
    %2 = gpu.memcpy async [%1] %column, %in : {COLUMN}, {DATA}
    %3 = {launch(ADD_LDS_SIZE, head="async [%2]", tail="dynamic_shared_memory_size %lds")}
    %4 = gpu.launch_func async [%3] @kernels::@twice blocks in (%c1, %c1, %c1) threads in (%c4, %c1, %c1)
      args(%column : {COLUMN}, %result : {DATA})
    %5 = gpu.memcpy async [%3] %out, %matrix : memref<4x3xi64>, memref<4x3xi64>
    gpu.wait [%4, %5]
    gpu.dealloc %matrix : memref<4x3xi64>
    gpu.host_unregister %any : memref<*xi64>
    return %result : {DATA}""",
    results=f"-> {DATA}",
)


def check_program(launch):
    given, out = np.array([1, -2, 2**40, 0]), np.zeros((4, 3), np.int64)
    result = launch.kernels.call("f", given, out, -(2**50) + 3, 24)
    expected = np.full((4, 3), -(2**50) + 3)
    expected[:, 1] = given + 24
    np.testing.assert_array_equal(out, expected)
    np.testing.assert_array_equal(result, 2 * (given + 24))


def refused_on_host(op, form, arguments, body, refusal):
    return Row(op, form, source=function(arguments, body) + IDLE_KERNEL, on="", refusal=refusal)


INDICES, VALUES = "memref<?xindex>", "memref<?xf32>"
SPARSE_ARGUMENTS = f"""%n: index, %i: {INDICES}, %v: {VALUES}, %s: !gpu.sparse.spmat_handle,
%d: !gpu.sparse.dntensor_handle, %g: !gpu.sparse.spgemmop_handle"""
# Each op, with its results and what follows its name.
SPARSE = {
    "create_2to4_spmat": ("%r = ", f"{{PRUNE_AND_CHECK}} %n, %n, %v : {VALUES}"),
    "create_bsr": ("%r = ", f"%n, %n, %n, %n, %n, %i, %i, %v : {INDICES}, {INDICES}, {VALUES}"),
    "create_coo": ("%r = ", f"%n, %n, %n, %i, %i, %v : {INDICES}, {INDICES}, {VALUES}"),
    "create_coo_aos": ("%r = ", f"%n, %n, %n, %i, %v : {INDICES}, {VALUES}"),
    "create_csc": ("%r = ", f"%n, %n, %n, %i, %i, %v : {INDICES}, {INDICES}, {VALUES}"),
    "create_csr": ("%r = ", f"%n, %n, %n, %i, %i, %v : {INDICES}, {INDICES}, {VALUES}"),
    "create_dn_tensor": ("%r = ", f"%v, %n : index into {VALUES}"),
    "destroy_dn_tensor": ("", "%d"),
    "destroy_sp_mat": ("", "%s"),
    "sddmm": ("", f"%d, %d, %s, %v : {VALUES} into f32"),
    "sddmm_buffer_size": ("%r = ", "%d, %d, %s into f32"),
    "set_csr_pointers": ("", f"%s, %i, %i, %v : {INDICES}, {INDICES}, {VALUES}"),
    "spgemm_copy": ("", "%s, %s, %s, %g : f32"),
    "spgemm_create_descr": ("%r = ", ""),
    "spgemm_destroy_descr": ("", "%g"),
    "spgemm_work_estimation_or_compute": ("%r = ", f"{{COMPUTE}} %s, %s, %s, %g, %n, %v : f32 into {VALUES}"),
    "spmat_get_size": ("%r:3 = ", "%s"),
    "spmm": ("", f"%s, %d, %d, %v : {VALUES} into f32"),
    "spmm_buffer_size": ("%r = ", "%s, %d, %d : index into f32"),
    "spmv": ("", f"%s, %d, %d, %v : {VALUES} into f32"),
    "spmv_buffer_size": ("%r = ", "%s, %d, %d into f32"),
}

ROWS = [
    Row(
        "gpu.launch gpu.launch_func gpu.alloc gpu.dealloc gpu.memcpy gpu.memset gpu.wait gpu.host_register "
        "gpu.host_unregister gpu.set_default_device gpu.binary gpu.module gpu.func gpu.return gpu.terminator "
        "gpu.dynamic_shared_memory",
        "in a host program, with any strided layout",
        source=PROGRAM,
        check=check_program,
    ),
    Row("gpu.alloc", "in a kernel", body="%m = gpu.alloc() : memref<4xf32>", on="", refusal="works only on the host"),
    refused_on_host(
        "gpu.alloc",
        "host_shared, which the host then uses",
        "%x: f32",
        "%m = gpu.alloc host_shared () : memref<f32>\nmemref.store %x, %m[] : memref<f32>",
        "plain device memory",
    ),
    refused_on_host("gpu.barrier", "in host code", "", "gpu.barrier", "works only in a kernel"),
    *(
        refused_on_host(f"gpu.{name}", "any", SPARSE_ARGUMENTS, f"{results}gpu.{name} {rest}", "needs a sparse library")
        for name, (results, rest) in SPARSE.items()
    ),
]
