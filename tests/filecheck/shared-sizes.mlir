// RUN: rocdl-build step tosa-shared-sizes %s --chip gfx942 --pipeline linalg | filecheck %s

// CHECK: tosa.gather {{.*}} (tensor<2x5x?xf32>, tensor<2x1xi32>) -> tensor<2x1x?xf32>
// CHECK-NEXT: tensor.cast {{.*}} to tensor<?x?x?xf32>
func.func @f(%values: tensor<?x5x?xf32>, %indices: tensor<2x1xi32>) -> tensor<?x?x?xf32> {
  %r = tosa.gather %values, %indices : (tensor<?x5x?xf32>, tensor<2x1xi32>) -> tensor<?x?x?xf32>
  return %r : tensor<?x?x?xf32>
}
