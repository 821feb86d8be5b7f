// RUN: rocdl-build step buffer-views %s --chip gfx942 | filecheck %s

!view = memref<4xf32, strided<[3], offset: 2>>
gpu.module @kernels {
  // CHECK-LABEL: @view
  // CHECK: %[[LOOSE:.*]] = memref.cast %arg0 : {{.*}} to memref<?xf32, strided<[3], offset: ?>>
  // CHECK: amdgpu.raw_buffer_load {{.*}}%[[LOOSE]][%arg1]
  func.func @view(%m: !view, %i: i32) -> f32 {
    %x = amdgpu.raw_buffer_load %m[%i] : !view, i32 -> f32
    return %x : f32
  }

  // CHECK-LABEL: @default_layout
  // CHECK-NOT: memref.cast
  func.func @default_layout(%m: memref<4x4xf32>, %i: i32) -> f32 {
    %x = amdgpu.raw_buffer_load %m[%i, %i] : memref<4x4xf32>, i32, i32 -> f32
    return %x : f32
  }
}
