// RUN: rocdl-build step dpp-words %s --chip gfx942 | filecheck %s

gpu.module @kernels {
  func.func @mirror(%x: f64, %v: vector<4xf16>) -> (f64, vector<4xf16>) {
    %whole = amdgpu.dpp %x %x row_mirror : f64
    %words = amdgpu.dpp %v %v row_mirror : vector<4xf16>
    return %whole, %words : f64, vector<4xf16>
  }
}

// CHECK: amdgpu.dpp {{.*}} : f64
// CHECK: amdgpu.dpp {{.*}}row_mirror{{.*}} : i32
// CHECK: amdgpu.dpp {{.*}}row_mirror{{.*}} : i32
// CHECK-NOT: amdgpu.dpp
