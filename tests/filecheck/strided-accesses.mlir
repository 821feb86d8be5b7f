// RUN: rocdl-build step strided-accesses %s --chip gfx942 | filecheck %s

!column = memref<8xf32, strided<[3]>>

// CHECK-LABEL: func.func @gathers
// CHECK: scf.if
// CHECK-NEXT: memref.load %arg0
// CHECK: scf.if
// CHECK-NEXT: memref.load %arg0
// CHECK: vector.from_elements
// CHECK-NEXT: vector.gather %arg1
func.func @gathers(%column: !column, %row: memref<8xf32>, %i: index, %at: vector<2xi32>, %mask: vector<2xi1>,
                   %other: vector<2xf32>) -> vector<2xf32> {
  %x = vector.gather %column[%i][%at], %mask, %other : !column, vector<2xi32>, vector<2xi1>, vector<2xf32> into vector<2xf32>
  %y = vector.gather %row[%i][%at], %mask, %x : memref<8xf32>, vector<2xi32>, vector<2xi1>, vector<2xf32> into vector<2xf32>
  return %y : vector<2xf32>
}

// CHECK-LABEL: func.func @one_element
// CHECK-NEXT: %[[X:\w+]] = memref.load
// CHECK-NEXT: vector.broadcast %[[X]]
func.func @one_element(%column: !column, %i: index) -> vector<1xf32> {
  %x = vector.load %column[%i] : !column, vector<1xf32>
  return %x : vector<1xf32>
}
