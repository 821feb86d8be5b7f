// RUN: rocdl-build step early-writes %s --chip gfx942 --pipeline linalg | filecheck %s

// CHECK-LABEL: func.func @alone
// CHECK: in restrict writable
func.func @alone(%to: memref<4xf32>, %x: f32) {
  %empty = tensor.empty() : tensor<4xf32>
  %all = linalg.fill ins(%x : f32) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  bufferization.materialize_in_destination %all in restrict writable %to : (tensor<4xf32>, memref<4xf32>) -> ()
  return
}

// CHECK-LABEL: func.func @used_again
// CHECK: in writable
func.func @used_again(%to: memref<4xf32>, %x: f32) -> tensor<4xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %all = linalg.fill ins(%x : f32) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  bufferization.materialize_in_destination %all in restrict writable %to : (tensor<4xf32>, memref<4xf32>) -> ()
  return %all : tensor<4xf32>
}
