// RUN: rocdl-build step atomic-products %s --chip gfx942 | filecheck %s

gpu.module @kernels {
  // CHECK-LABEL: func.func @float_product
  // CHECK-SAME: (%[[X:\w+]]: f32, %[[M:\w+]]: memref<8xf32>, %[[I:\w+]]: index)
  // CHECK-NEXT: %[[OLD:\w+]] = memref.generic_atomic_rmw %[[M]][%[[I]]] : memref<8xf32>
  // CHECK-NEXT: ^bb0(%[[CURRENT:\w+]]: f32):
  // CHECK-NEXT: %[[NEW:\w+]] = arith.mulf %[[CURRENT]], %[[X]] : f32
  // CHECK-NEXT: memref.atomic_yield %[[NEW]] : f32
  // CHECK-NEXT: }
  // CHECK-NEXT: return %[[OLD]]
  func.func @float_product(%x: f32, %m: memref<8xf32>, %i: index) -> f32 {
    %old = memref.atomic_rmw mulf %x, %m[%i] : (f32, memref<8xf32>) -> f32
    return %old : f32
  }

  // CHECK-LABEL: func.func @integer_product
  // CHECK-SAME: (%[[X:\w+]]: i64, %[[M:\w+]]: memref<i64>)
  // CHECK-NEXT: memref.generic_atomic_rmw %[[M]][] : memref<i64>
  // CHECK-NEXT: ^bb0(%[[CURRENT:\w+]]: i64):
  // CHECK-NEXT: arith.muli %[[CURRENT]], %[[X]] : i64
  func.func @integer_product(%x: i64, %m: memref<i64>) -> i64 {
    %old = memref.atomic_rmw muli %x, %m[] : (i64, memref<i64>) -> i64
    return %old : i64
  }

  // CHECK-LABEL: func.func @sum_stays
  // CHECK-NEXT: memref.atomic_rmw addf
  // CHECK-NOT: memref.generic_atomic_rmw
  func.func @sum_stays(%x: f32, %m: memref<f32>) -> f32 {
    %old = memref.atomic_rmw addf %x, %m[] : (f32, memref<f32>) -> f32
    return %old : f32
  }
}
