// RUN: rocdl-build step unit-slices %s --chip gfx942 | filecheck %s

// CHECK: tensor.extract_slice %arg0[0, 1] [2, 1] [2, 1]
func.func @column(%x: tensor<4x6xf32>) -> tensor<2xf32> {
  %r = tensor.extract_slice %x[0, 1] [2, 1] [2, 3] : tensor<4x6xf32> to tensor<2xf32>
  return %r : tensor<2xf32>
}
