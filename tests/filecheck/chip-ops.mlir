// RUN: not rocdl-build step chip-ops %s --chip gfx942 2>&1 | filecheck %s
// RUN: not rocdl-build step chip-ops %s --chip gfx950 2>&1 | filecheck %s --check-prefix=MASK

gpu.module @kernels {
  func.func @move(%x: i32) -> i32 {
    %swapped = amdgpu.permlane_swap %x 32 : i32
    %too_far = amdgpu.swizzle_bitmode %swapped 31 0 32 : i32
    return %too_far : i32
  }
}

// CHECK: chip-ops.mlir:6:16: error: amdgpu.permlane_swap of rows of 32 is only on gfx950; use gpu.shuffle xor
// MASK: chip-ops.mlir:7:16: error: amdgpu.swizzle_bitmode 31 0 32 has a mask above 31
