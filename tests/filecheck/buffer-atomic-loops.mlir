// RUN: rocdl-build step buffer-atomic-loops %s --chip gfx908 | filecheck %s

gpu.module @kernels {
  func.func @add(%m: memref<8xf32>, %i: i32, %x: f32) -> f32 {
    %unused = amdgpu.raw_buffer_atomic_fadd %x -> %m[%i] : f32 -> memref<8xf32>, i32
    %old = amdgpu.raw_buffer_atomic_fadd %x -> %m[%i] : f32 -> memref<8xf32>, i32
    return %old : f32
  }
}

// This chip has the addition, but only without a result.
// CHECK: amdgpu.raw_buffer_atomic_fadd
// CHECK: amdgpu.raw_buffer_load
// CHECK: %[[LOOP:.*]]:2 = scf.while
// CHECK: arith.addf
// CHECK: amdgpu.raw_buffer_atomic_cmpswap
// CHECK-NOT: amdgpu.raw_buffer_atomic_fadd
// CHECK: return %[[LOOP]]#1
