// RUN: rocdl-build step fusion-barriers %s --chip gfx942 --pipeline linalg | filecheck %s

// CHECK: %[[SUM:\w+]] = linalg.generic
// CHECK: %[[HIDDEN:\w+]] = builtin.unrealized_conversion_cast %[[SUM]], %[[SUM]]
// CHECK-NEXT: return %[[HIDDEN]]
func.func @update(%x: tensor<4xf32>, %into: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%into : tensor<4xf32>) {
  ^bb0(%new: f32, %old: f32):
    %sum = arith.addf %new, %old : f32
    linalg.yield %sum : f32
  } -> tensor<4xf32>
  return %r : tensor<4xf32>
}
