// RUN: rocdl-build step fp8-upper-pair %s --chip gfx1201 | filecheck %s

gpu.module @kernels {
  func.func @extend(%v: vector<4xf8E5M2>) -> (f32, vector<2xf32>) {
    %one = amdgpu.ext_packed_fp8 %v[0] : vector<4xf8E5M2> to f32
    %pair = amdgpu.ext_packed_fp8 %v[0] : vector<4xf8E5M2> to vector<2xf32>
    return %one, %pair : f32, vector<2xf32>
  }
}

// CHECK: amdgpu.ext_packed_fp8 %arg0[0] : vector<4xf8E5M2> to f32
// CHECK-NEXT: %[[TWICE:.*]] = vector.shuffle %arg0, %arg0 [0, 1, 0, 1]
// CHECK-NEXT: amdgpu.ext_packed_fp8 %[[TWICE]][1]
