// RUN: rocdl-build step tosa-users %s --chip gfx942 --pipeline linalg | filecheck %s

func.func @f(%x: tensor<?xf32>) {
  // CHECK: %[[SUM:\w+]] = tosa.reduce_sum
  // CHECK-NEXT: %[[CAST:\w+]] = tensor.cast %[[SUM]]
  %sum = tosa.reduce_sum %x {axis = 0 : i32} : (tensor<?xf32>) -> tensor<?xf32>
  // CHECK-NEXT: tosa.abs %[[SUM]]
  %own = tosa.abs %sum : (tensor<?xf32>) -> tensor<?xf32>
  // CHECK-NEXT: arith.negf %[[CAST]]
  %other = arith.negf %sum : tensor<?xf32>
  return
}
