// RUN: rocdl-build step tensor-snapshots %s --chip gfx942 --pipeline linalg | filecheck %s

// CHECK-LABEL: func.func @cleared
// CHECK: bufferization.alloc_tensor() copy
func.func @cleared(%buffer: memref<4xf32>, %zero: f32) -> tensor<4xf32> {
  %old = bufferization.to_tensor %buffer restrict : memref<4xf32> to tensor<4xf32>
  linalg.fill ins(%zero : f32) outs(%buffer : memref<4xf32>)
  return %old : tensor<4xf32>
}

// CHECK-LABEL: func.func @written_last
// CHECK-NOT: alloc_tensor
func.func @written_last(%from: memref<4xf32>, %to: memref<4xf32>) {
  %old = bufferization.to_tensor %from restrict : memref<4xf32> to tensor<4xf32>
  %new = arith.negf %old : tensor<4xf32>
  bufferization.materialize_in_destination %new in restrict writable %to : (tensor<4xf32>, memref<4xf32>) -> ()
  return
}
