// RUN: rocdl-build step packed-storage %s --chip gfx942 --set pack-sub-byte=true | filecheck %s

gpu.module @kernels {
  // CHECK: memref.global "private" constant @table : memref<2xi8> = dense<[33, 15]>
  memref.global "private" constant @table : memref<3xi4> = dense<[1, 2, -1]>

  // A row that starts a byte is read whole.
  // CHECK-LABEL: func.func @row
  // CHECK: scf.if
  // CHECK: %[[BYTES:\w+]] = vector.load %{{.*}} : memref<?xi8>, vector<2xi8>
  // CHECK-NEXT: vector.bitcast %[[BYTES]] : vector<2xi8> to vector<4xi4>
  // CHECK: else
  // CHECK: vector.from_elements
  func.func @row(%m: memref<8xi4>, %i: index) -> vector<4xi4> {
    %r = vector.load %m[%i] : memref<8xi4>, vector<4xi4>
    return %r : vector<4xi4>
  }

  // CHECK-LABEL: func.func @one
  // CHECK: memref.atomic_rmw andi
  // CHECK: memref.atomic_rmw ori
  func.func @one(%m: memref<8xi4>, %i: index, %x: i4) {
    memref.store %x, %m[%i] : memref<8xi4>
    return
  }
}
