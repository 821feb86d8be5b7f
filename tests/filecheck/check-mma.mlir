// RUN: not rocdl-build step refuse-mma %s --chip gfx942 2>&1 | filecheck %s

!sums = !gpu.mma_matrix<16x16xf32, "COp">
!operand = !gpu.mma_matrix<16x16xf16, "AOp">

gpu.module @kernels {
  func.func @other_role(%c: !sums) -> !operand {
    %a = gpu.subgroup_mma_elementwise truncf %c : (!sums) -> !operand
    return %a : !operand
  }
}

// CHECK: check-mma.mlir:8:10: error: gpu.subgroup_mma_elementwise must keep the shape, and the "AOp", "BOp" or "COp"
