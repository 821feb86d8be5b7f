// RUN: rocdl-build step matrix-ops %s --chip gfx950 | filecheck %s
// RUN: rocdl-build step matrix-ops %s --chip gfx1100 | filecheck %s --check-prefix=RDNA3

!a = !gpu.mma_matrix<16x48xf16, "AOp">
!b = !gpu.mma_matrix<48x16xf16, "BOp">
!c = !gpu.mma_matrix<16x16xf32, "COp">

gpu.module @kernels {
  // CHECK: func.func @widest_first({{.*}}: vector<1x12xf16>, {{.*}}: vector<1x4xf32>) -> vector<1x4xf32>
  // CHECK: vector.load {{.*}} vector<12xf16>
  // CHECK: amdgpu.mfma 16x16x32
  // CHECK: amdgpu.mfma 16x16x16
  // CHECK-NOT: amdgpu.mfma
  // RDNA3: func.func @widest_first({{.*}}: vector<1x48xf16>, {{.*}}: vector<1x8xf32>) -> vector<1x8xf32>
  // RDNA3-COUNT-3: amdgpu.wmma 16x16x16
  func.func @widest_first(%memory: memref<16x48xf16>, %i: index, %a: !a, %c: !c) -> !c {
    %b = gpu.subgroup_mma_load_matrix %memory[%i, %i] {leadDimension = 48 : index, transpose} : memref<16x48xf16> -> !b
    %d = gpu.subgroup_mma_compute %a, %b, %c : !a, !b -> !c
    return %d : !c
  }
}
