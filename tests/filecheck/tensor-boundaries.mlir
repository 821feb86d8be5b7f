// RUN: rocdl-build step tensor-boundaries %s --chip gfx942 --pipeline linalg | filecheck %s

// CHECK-LABEL: func.func @same
// CHECK-SAME: bufferization.writable = false
// CHECK-SAME: bufferization.writable = true
// CHECK: bufferization.alloc_tensor() copy(
func.func @same(%x: tensor<4xf32>, %y: tensor<4xf32> {bufferization.writable = true}) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
