// RUN: rocdl-build step unwritten-outputs %s --chip gfx942 | filecheck %s

// CHECK: ^bb0(%[[NEW:\w+]]: f32, %[[OLD:\w+]]: f32):
// CHECK-NEXT: unrealized_conversion_cast %[[NEW]], %[[OLD]]
func.func @diagonal(%x: tensor<4xf32>, %into: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%into : tensor<4x4xf32>) {
  ^bb0(%new: f32, %old: f32):
    linalg.yield %new : f32
  } -> tensor<4x4xf32>
  return %r : tensor<4x4xf32>
}
