// RUN: rocdl-build step tosa-unfolded %s --chip gfx942 --pipeline linalg | filecheck %s

// CHECK: %[[HIDDEN:\w+]] = builtin.unrealized_conversion_cast %arg0, %arg0
// CHECK-NEXT: tosa.cast %[[HIDDEN]]
func.func @widen(%x: tensor<4xi1>) -> tensor<4xf32> {
  %r = tosa.cast %x : (tensor<4xi1>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
