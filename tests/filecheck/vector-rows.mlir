// RUN: rocdl-build step vector-rows %s --chip gfx942 | filecheck %s

// CHECK-LABEL: func.func @load
// CHECK-SAME: (%[[M:\w+]]: memref<8x8xf32>, %[[I:\w+]]: index, %[[J:\w+]]: index)
// CHECK: %[[ZERO:\w+]] = arith.constant 0 : index
// CHECK-NEXT: %[[I0:\w+]] = arith.addi %[[I]], %[[ZERO]]
// CHECK-NEXT: %[[ROW0:\w+]] = vector.load %[[M]][%[[I0]], %[[J]]] : memref<8x8xf32>, vector<4xf32>
// CHECK-NEXT: %[[HALF:\w+]] = vector.insert %[[ROW0]], %{{\w+}} [0]
// CHECK-NEXT: %[[ONE:\w+]] = arith.constant 1 : index
// CHECK-NEXT: %[[I1:\w+]] = arith.addi %[[I]], %[[ONE]]
// CHECK-NEXT: %[[ROW1:\w+]] = vector.load %[[M]][%[[I1]], %[[J]]] : memref<8x8xf32>, vector<4xf32>
// CHECK-NEXT: %[[WHOLE:\w+]] = vector.insert %[[ROW1]], %[[HALF]] [1]
// CHECK-NEXT: return %[[WHOLE]]
func.func @load(%m: memref<8x8xf32>, %i: index, %j: index) -> vector<2x4xf32> {
  %v = vector.load %m[%i, %j] : memref<8x8xf32>, vector<2x4xf32>
  return %v : vector<2x4xf32>
}

// The rows go along the last dimension but one, whatever the buffer's rank.
// CHECK-LABEL: func.func @store
// CHECK-SAME: (%[[M:\w+]]: memref<2x8x8xf32>, %[[I:\w+]]: index, %[[J:\w+]]: index, %[[V:\w+]]: vector<2x4xf32>)
// CHECK: %[[ROW1:\w+]] = vector.extract %[[V]][1]
// CHECK-NEXT: %[[ONE:\w+]] = arith.constant 1 : index
// CHECK-NEXT: %[[J1:\w+]] = arith.addi %[[J]], %[[ONE]]
// CHECK-NEXT: vector.store %[[ROW1]], %[[M]][%[[I]], %[[J1]], %[[I]]] : memref<2x8x8xf32>, vector<4xf32>
// CHECK-NEXT: return
func.func @store(%m: memref<2x8x8xf32>, %i: index, %j: index, %v: vector<2x4xf32>) {
  vector.store %v, %m[%i, %j, %i] : memref<2x8x8xf32>, vector<2x4xf32>
  return
}

// CHECK-LABEL: func.func @masked_store
// CHECK-SAME: (%[[M:\w+]]: memref<8x8xf32>, %[[I:\w+]]: index, %[[MASK:\w+]]: vector<2x4xi1>, %[[V:\w+]]: vector<2x4xf32>)
// CHECK: %[[MASK1:\w+]] = vector.extract %[[MASK]][1]
// CHECK-NEXT: %[[ROW1:\w+]] = vector.extract %[[V]][1]
// CHECK-NEXT: %[[ONE:\w+]] = arith.constant 1 : index
// CHECK-NEXT: %[[I1:\w+]] = arith.addi %[[I]], %[[ONE]]
// CHECK-NEXT: vector.maskedstore %[[M]][%[[I1]], %[[I]]], %[[MASK1]], %[[ROW1]]
// CHECK-NEXT: return
func.func @masked_store(%m: memref<8x8xf32>, %i: index, %mask: vector<2x4xi1>, %v: vector<2x4xf32>) {
  vector.maskedstore %m[%i, %i], %mask, %v : memref<8x8xf32>, vector<2x4xi1>, vector<2x4xf32>
  return
}

// CHECK-LABEL: func.func @extract_row
// CHECK-SAME: (%[[V:\w+]]: vector<2x4xf32>, %[[I:\w+]]: index)
// CHECK-NEXT: %[[ROW0:\w+]] = vector.extract %[[V]][0]
// CHECK-NEXT: %[[ONE:\w+]] = arith.constant 1 : index
// CHECK-NEXT: %[[IS1:\w+]] = arith.cmpi eq, %[[I]], %[[ONE]]
// CHECK-NEXT: %[[ROW1:\w+]] = vector.extract %[[V]][1]
// CHECK-NEXT: %[[ROW:\w+]] = arith.select %[[IS1]], %[[ROW1]], %[[ROW0]]
// CHECK-NEXT: return %[[ROW]]
func.func @extract_row(%v: vector<2x4xf32>, %i: index) -> vector<4xf32> {
  %row = vector.extract %v[%i] : vector<4xf32> from vector<2x4xf32>
  return %row : vector<4xf32>
}

// CHECK-LABEL: func.func @insert_row
// CHECK-SAME: (%[[V:\w+]]: vector<2x4xf32>, %[[I:\w+]]: index, %[[NEW:\w+]]: vector<4xf32>)
// CHECK: %[[HALF:\w+]] = vector.insert %{{\w+}}, %[[V]] [0]
// CHECK-NEXT: %[[ONE:\w+]] = arith.constant 1 : index
// CHECK-NEXT: %[[IS1:\w+]] = arith.cmpi eq, %[[I]], %[[ONE]]
// CHECK-NEXT: %[[OLD:\w+]] = vector.extract %[[HALF]][1]
// CHECK-NEXT: %[[ROW1:\w+]] = arith.select %[[IS1]], %[[NEW]], %[[OLD]]
// CHECK-NEXT: %[[WHOLE:\w+]] = vector.insert %[[ROW1]], %[[HALF]] [1]
// CHECK-NEXT: return %[[WHOLE]]
func.func @insert_row(%v: vector<2x4xf32>, %i: index, %row: vector<4xf32>) -> vector<2x4xf32> {
  %r = vector.insert %row, %v[%i] : vector<4xf32> into vector<2x4xf32>
  return %r : vector<2x4xf32>
}

// CHECK-LABEL: func.func @constant_row_stays
// CHECK-NEXT: vector.extract %{{\w+}}[1, %{{\w+}}] : f32 from vector<2x4xf32>
// CHECK-NOT: arith.select
func.func @constant_row_stays(%v: vector<2x4xf32>, %j: index) -> f32 {
  %x = vector.extract %v[1, %j] : f32 from vector<2x4xf32>
  return %x : f32
}
