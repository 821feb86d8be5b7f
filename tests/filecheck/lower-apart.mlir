// RUN: rocdl-build step amdgpu-apart %s --chip gfx1170 | filecheck %s

gpu.module @kernels {
  func.func @multiply(%a: vector<8xi8>, %b: vector<16xi8>, %c: vector<8xi32>, %places: vector<4xi8>) -> vector<8xi32> {
    %dense = amdgpu.wmma 16x16x16 %a * %a + %c : vector<8xi8>, vector<8xi8>, vector<8xi32>
    amdgpu.lds_barrier
    %sparse = amdgpu.sparse_wmma 16x16x32 %a * %b + %dense sparse(%places : vector<4xi8>) {unsignedA}
      : vector<8xi8>, vector<16xi8>, vector<8xi32>
    return %sparse : vector<8xi32>
  }
}

// CHECK: rocdl.wmma.i32.16x16x16.iu8
// The barrier is left to be lowered for the chip itself.
// CHECK: amdgpu.lds_barrier
// CHECK: rocdl.swmmac.i32.16x16x32.iu8
// CHECK-NOT: signA = true
// CHECK-SAME: signB = true
