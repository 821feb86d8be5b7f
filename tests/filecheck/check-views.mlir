// RUN: rocdl-build step check-views %s --chip gfx942 | filecheck %s --check-prefix=WIDE
// RUN: not rocdl-build step check-views %s --chip gfx942 --set index-bitwidth=32 2>&1 | filecheck %s

gpu.module @kernels {
  func.func @f(%lds: memref<4xf32, 3>, %global: memref<4xf32>) {
    // WIDE-COUNT-2: memref.extract_aligned_pointer_as_index
    %short = memref.extract_aligned_pointer_as_index %lds : memref<4xf32, 3> -> index
    // CHECK: check-views.mlir:9:13: error: this buffer's address does not fit an index of 32 bits
    %long = memref.extract_aligned_pointer_as_index %global : memref<4xf32> -> index
    return
  }
}
