// RUN: rocdl-build step copy-loops %s --chip gfx942 | filecheck %s

gpu.module @kernels {
  // CHECK-LABEL: func.func @strided
  // CHECK-SAME: (%[[FROM:\w+]]: memref<4x?xf32, {{.*}}>, %[[TO:\w+]]: memref<4x?xf32>)
  // CHECK-NEXT: %[[AXIS:\w+]] = arith.constant 0 : index
  // CHECK-NEXT: %[[ROWS:\w+]] = memref.dim %[[FROM]], %[[AXIS]]
  // CHECK-NEXT: %[[ZERO:\w+]] = arith.constant 0 : index
  // CHECK-NEXT: %[[ONE:\w+]] = arith.constant 1 : index
  // CHECK-NEXT: scf.for %[[ROW:\w+]] = %[[ZERO]] to %[[ROWS]] step %[[ONE]]
  // CHECK-NEXT: %[[AXIS:\w+]] = arith.constant 1 : index
  // CHECK-NEXT: %[[COLUMNS:\w+]] = memref.dim %[[FROM]], %[[AXIS]]
  // CHECK: scf.for %[[COLUMN:\w+]] = %{{\w+}} to %[[COLUMNS]]
  // CHECK-NEXT: %[[ITEM:\w+]] = memref.load %[[FROM]][%[[ROW]], %[[COLUMN]]]
  // CHECK-NEXT: memref.store %[[ITEM]], %[[TO]][%[[ROW]], %[[COLUMN]]]
  // CHECK-NOT: memref.copy
  func.func @strided(%from: memref<4x?xf32, strided<[64, 2]>>, %to: memref<4x?xf32>) {
    memref.copy %from, %to : memref<4x?xf32, strided<[64, 2]>> to memref<4x?xf32>
    return
  }

  // CHECK-LABEL: func.func @rank_zero
  // CHECK-SAME: (%[[FROM:\w+]]: memref<i32>, %[[TO:\w+]]: memref<i32>)
  // CHECK-NEXT: %[[ITEM:\w+]] = memref.load %[[FROM]][]
  // CHECK-NEXT: memref.store %[[ITEM]], %[[TO]][]
  // CHECK-NEXT: return
  func.func @rank_zero(%from: memref<i32>, %to: memref<i32>) {
    memref.copy %from, %to : memref<i32> to memref<i32>
    return
  }
}

// CHECK-LABEL: func.func @host
// CHECK-NEXT: memref.copy
func.func @host(%from: memref<4xi32>, %to: memref<4xi32>) {
  memref.copy %from, %to : memref<4xi32> to memref<4xi32>
  return
}
