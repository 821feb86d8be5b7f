// RUN: rocdl-build step changing-tensors %s --chip gfx942 | filecheck %s

// CHECK: [[PART:%.*]] = tensor.extract_slice
// CHECK-NEXT: bufferization.alloc_tensor() copy([[PART]])
func.func @cleared(%buffer: memref<64xf32>, %zero: f32) -> tensor<4xf32> {
  %old = bufferization.to_tensor %buffer restrict : memref<64xf32> to tensor<64xf32>
  %part = tensor.extract_slice %old[8] [4] [1] : tensor<64xf32> to tensor<4xf32>
  linalg.fill ins(%zero : f32) outs(%buffer : memref<64xf32>)
  return %part : tensor<4xf32>
}
