// RUN: not rocdl-build step check-floats %s --chip gfx942 2>&1 | filecheck %s

gpu.module @kernels {
  gpu.func @main(%from: memref<f128>, %to: memref<f128>) kernel {
    %x = memref.load %from[] : memref<f128>
    memref.store %x, %to[] : memref<f128>
    // CHECK: check-floats.mlir:8:10: error: arith.addf cannot compute with f128 in a kernel; use f64
    %y = arith.addf %x, %x : f128
    memref.store %y, %from[] : memref<f128>
    gpu.return
  }
}
