// RUN: rocdl-build step vector-folds %s --chip gfx942 | filecheck %s

// CHECK-LABEL: func.func @masked
// CHECK-NOT: vector.mask
// CHECK: %[[START:\w+]] = arith.constant 0xFF800000 : f32
// CHECK: %[[FIRST:\w+]] = arith.maximumf %[[START]],
// CHECK: %[[KEPT:\w+]] = arith.select %{{\w+}}, %[[FIRST]], %[[START]]
// CHECK: arith.maximumf %[[KEPT]],
func.func @masked(%v: vector<2xf32>, %mask: vector<2xi1>) -> f32 {
  %r = vector.mask %mask { vector.reduction <maximumf>, %v : vector<2xf32> into f32 } : vector<2xi1> -> f32
  return %r : f32
}

#dot = [affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>]

// Only the sum is left to upstream.
// CHECK-LABEL: func.func @contractions
// CHECK: arith.muli {{.*}} : vector<2xi32>
// CHECK-COUNT-2: arith.xori
// CHECK-NEXT: vector.contract {{.*}}kind<add>
func.func @contractions(%v: vector<2xi32>, %start: i32) -> i32 {
  %x = vector.contract {indexing_maps = #dot, iterator_types = ["reduction"], kind = #vector.kind<xor>} %v, %v, %start
    : vector<2xi32>, vector<2xi32> into i32
  %y = vector.contract {indexing_maps = #dot, iterator_types = ["reduction"]} %v, %v, %x
    : vector<2xi32>, vector<2xi32> into i32
  return %y : i32
}
