// RUN: rocdl-build step device-copies %s --chip gfx942 --pipeline linalg | filecheck %s

// CHECK: gpu.memcpy
// CHECK-NEXT: linalg.generic
func.func @copies(%from: memref<4xf32>, %to: memref<4xf32>, %apart: memref<4xf32, strided<[2]>>) {
  memref.copy %from, %to : memref<4xf32> to memref<4xf32>
  memref.copy %from, %apart : memref<4xf32> to memref<4xf32, strided<[2]>>
  return
}
