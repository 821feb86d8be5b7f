// RUN: rocdl-build step odd-halves %s --chip gfx942 | filecheck %s

// CHECK: %[[FIRST:\w+]] = llvm.inline_asm
// CHECK-NEXT: %[[ROW:\w+]] = vector.insert %[[FIRST]]
// CHECK-NEXT: arith.extf %[[ROW]]
gpu.module @kernels {
  func.func @widen(%x: vector<6xf16>) -> vector<6xf32> {
    %y = arith.extf %x : vector<6xf16> to vector<6xf32>
    return %y : vector<6xf32>
  }
}
