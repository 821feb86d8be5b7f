// RUN: not rocdl-build step check-device-allocations %s --chip gfx942 2>&1 | filecheck %s

func.func @shared(%x: f32) {
  %device_only = gpu.alloc host_shared () : memref<f32>
  gpu.memset %device_only, %x : memref<f32>, f32
  // CHECK: .mlir:7:{{.*}} error: gpu.alloc host_shared gets plain device memory
  %touched = gpu.alloc host_shared () : memref<f32>
  memref.store %x, %touched[] : memref<f32>
  return
}
