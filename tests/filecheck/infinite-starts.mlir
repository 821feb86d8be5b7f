// RUN: rocdl-build step tosa-generic %s --chip gfx942 --pipeline linalg | filecheck %s

// CHECK: %[[START:\w+]] = arith.constant 0xFF800000 : f32
// CHECK: linalg.fill ins(%[[START]] : f32)
func.func @largest(%x: tensor<3x5xf32>) -> tensor<3x1xf32> {
  %r = tosa.reduce_max %x {axis = 1 : i32} : (tensor<3x5xf32>) -> tensor<3x1xf32>
  return %r : tensor<3x1xf32>
}
