// RUN: rocdl-build step odd-vectors %s --chip gfx942 | filecheck %s

gpu.module @kernels {
  // CHECK-LABEL: func.func @nibbles
  // CHECK: arith.trunci %{{\w+}} : i8 to i4
  // CHECK: llvm.inline_asm "", "=v,0"
  // CHECK: arith.trunci %{{\w+}} : i8 to i4
  // CHECK: llvm.inline_asm "", "=v,0"
  // CHECK: vector.from_elements %{{\w+}}, %{{\w+}} : vector<2xi4>
  func.func @nibbles(%x: vector<2xi8>) -> vector<2xi4> {
    %r = arith.trunci %x : vector<2xi8> to vector<2xi4>
    return %r : vector<2xi4>
  }

  // CHECK-LABEL: func.func @passed
  // CHECK-SAME: (%{{\w+}}: vector<2xi64>) -> vector<2xi64>
  // CHECK: return %{{\w+}} : vector<2xi64>
  func.func @passed(%x: vector<2xi48>) -> vector<2xi48> {
    return %x : vector<2xi48>
  }

  // CHECK-LABEL: func.func @masks
  // CHECK-NEXT: arith.andi %{{\w+}}, %{{\w+}} : vector<3xi1>
  func.func @masks(%x: vector<3xi1>, %y: vector<3xi1>) -> vector<3xi1> {
    %r = arith.andi %x, %y : vector<3xi1>
    return %r : vector<3xi1>
  }
}
