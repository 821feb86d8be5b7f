// RUN: rocdl-build step masked-reads %s --chip gfx942 | filecheck %s

// CHECK-LABEL: func.func @gather
// CHECK-NEXT: %[[BOTH:\w+]] = arith.andi
// CHECK-NEXT: vector.gather {{.*}}, %[[BOTH]],
func.func @gather(%m: memref<8xf32>, %i: index, %at: vector<2xi32>, %outer: vector<2xi1>, %own: vector<2xi1>,
                  %other: vector<2xf32>) -> vector<2xf32> {
  %r = vector.mask %outer {
    vector.gather %m[%i][%at], %own, %other : memref<8xf32>, vector<2xi32>, vector<2xi1>, vector<2xf32> into vector<2xf32>
  } : vector<2xi1> -> vector<2xf32>
  return %r : vector<2xf32>
}

// CHECK-LABEL: func.func @pass_through
// CHECK-NEXT: %[[READ:\w+]] = vector.mask %{{\w+}} { vector.transfer_read
// CHECK: arith.select %{{\w+}}, %[[READ]], %arg4
func.func @pass_through(%m: memref<8xf32>, %i: index, %pad: f32, %mask: vector<2xi1>, %other: vector<2xf32>) -> vector<2xf32> {
  %r = vector.mask %mask, %other { vector.transfer_read %m[%i], %pad : memref<8xf32>, vector<2xf32> } : vector<2xi1> -> vector<2xf32>
  return %r : vector<2xf32>
}
