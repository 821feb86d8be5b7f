// RUN: rocdl-build step integer-powers %s --chip gfx942 | filecheck %s

// CHECK-NOT: func.func
// CHECK: gpu.module @kernels
gpu.module @kernels {
  // CHECK-NEXT: func.func @device(%[[X:\w+]]: i32, %[[N:\w+]]: i32)
  // CHECK-NEXT: %[[POWER:\w+]] = {{(func.)?}}call @[[HELPER:\w+]](%[[X]], %[[N]])
  // CHECK-NEXT: return %[[POWER]]
  func.func @device(%x: i32, %n: i32) -> i32 {
    %r = math.ipowi %x, %n : i32
    return %r : i32
  }
  // The pass's helper follows at once, and so is inside the gpu module.
  // CHECK-NEXT: }
  // CHECK-NEXT: func.func private @[[HELPER]](
}

// CHECK-NOT: unrealized_conversion_cast
// CHECK: func.func @host(%[[X:\w+]]: i32, %[[N:\w+]]: i32)
// CHECK-NEXT: math.ipowi %[[X]], %[[N]] : i32
// CHECK-NOT: func.func
func.func @host(%x: i32, %n: i32) -> i32 {
  %r = math.ipowi %x, %n : i32
  return %r : i32
}
