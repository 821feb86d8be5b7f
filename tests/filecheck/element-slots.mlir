// RUN: rocdl-build step element-slots %s --chip gfx942 | filecheck %s

gpu.module @kernels {
  // CHECK-LABEL: func.func @flags
  // CHECK: %[[BYTES:\w+]] = vector.load %{{.*}} : memref<8xi8>, vector<8xi8>
  // CHECK-NEXT: arith.trunci %[[BYTES]] : vector<8xi8> to vector<8xi1>
  func.func @flags(%m: memref<8xi1>, %i: index) -> vector<8xi1> {
    %r = vector.load %m[%i] : memref<8xi1>, vector<8xi1>
    return %r : vector<8xi1>
  }

  // CHECK-LABEL: func.func @triple
  // CHECK: %[[WORD:\w+]] = arith.extui %{{\w+}} : i24 to i32
  // CHECK-NEXT: memref.store %[[WORD]], %{{.*}} : memref<8xi32>
  func.func @triple(%m: memref<8xi24>, %i: index, %x: i24) {
    memref.store %x, %m[%i] : memref<8xi24>
    return
  }

  // CHECK-LABEL: func.func @counter
  // CHECK: memref.generic_atomic_rmw %{{.*}} : memref<8xi8>
  // CHECK: arith.addi %{{\w+}}, %{{\w+}} : i4
  func.func @counter(%m: memref<8xi4>, %i: index, %x: i4) -> i4 {
    %r = memref.atomic_rmw addi %x, %m[%i] : (i4, memref<8xi4>) -> i4
    return %r : i4
  }
}
