// RUN: rocdl-build step asserts %s --chip gfx942 | filecheck %s

gpu.module @kernels {
  // CHECK-LABEL: func.func @device
  // CHECK-SAME: (%[[HOLDS:\w+]]: i1)
  // CHECK-NEXT: scf.if %[[HOLDS]] {
  // CHECK-NEXT: } else {
  // CHECK-NEXT: llvm.intr.trap
  // CHECK-NEXT: }
  // CHECK-NEXT: return
  func.func @device(%holds: i1) {
    cf.assert %holds, "out of range"
    return
  }
}

// CHECK-LABEL: func.func @host
// CHECK-NEXT: cf.assert %{{\w+}}, "out of range"
// CHECK-NOT: llvm.intr.trap
func.func @host(%holds: i1) {
  cf.assert %holds, "out of range"
  return
}
