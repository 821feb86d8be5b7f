// RUN: rocdl-build step contract-operands %s --chip gfx942 | filecheck %s

#dot = {
  indexing_maps = [affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>],
  iterator_types = ["reduction"]
}

// CHECK-LABEL: func.func @floats
// CHECK-SAME: (%[[A:\w+]]: vector<4xf16>, %[[B:\w+]]: vector<4xf16>, %[[SUM:\w+]]: f32)
// CHECK-NEXT: %[[WIDE_A:\w+]] = arith.extf %[[A]] : vector<4xf16> to vector<4xf32>
// CHECK-NEXT: %[[WIDE_B:\w+]] = arith.extf %[[B]] : vector<4xf16> to vector<4xf32>
// CHECK-NEXT: vector.contract {{.*}} %[[WIDE_A]], %[[WIDE_B]], %[[SUM]] : vector<4xf32>, vector<4xf32> into f32
func.func @floats(%a: vector<4xf16>, %b: vector<4xf16>, %sum: f32) -> f32 {
  %r = vector.contract #dot %a, %b, %sum : vector<4xf16>, vector<4xf16> into f32
  return %r : f32
}

// CHECK-LABEL: func.func @masked_integers
// CHECK-SAME: (%[[A:\w+]]: vector<4xi8>, %[[B:\w+]]: vector<4xi8>, %[[SUM:\w+]]: i32, %[[MASK:\w+]]: vector<4xi1>)
// CHECK-NEXT: %[[WIDE_A:\w+]] = arith.extsi %[[A]] : vector<4xi8> to vector<4xi32>
// CHECK-NEXT: %[[WIDE_B:\w+]] = arith.extsi %[[B]] : vector<4xi8> to vector<4xi32>
// CHECK-NEXT: vector.mask %[[MASK]] { vector.contract {{.*}} %[[WIDE_A]], %[[WIDE_B]], %[[SUM]]
func.func @masked_integers(%a: vector<4xi8>, %b: vector<4xi8>, %sum: i32, %mask: vector<4xi1>) -> i32 {
  %r = vector.mask %mask {
    vector.contract #dot %a, %b, %sum : vector<4xi8>, vector<4xi8> into i32
  } : vector<4xi1> -> i32
  return %r : i32
}

// CHECK-LABEL: func.func @one_precision
// CHECK-NOT: arith.extf
func.func @one_precision(%a: vector<4xf32>, %b: vector<4xf32>, %sum: f32) -> f32 {
  %r = vector.contract #dot %a, %b, %sum : vector<4xf32>, vector<4xf32> into f32
  return %r : f32
}
