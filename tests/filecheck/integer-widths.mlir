// RUN: rocdl-build step integer-widths %s --chip gfx942 --set index-bitwidth=32 | filecheck %s

// CHECK-LABEL: func.func @on_the_host
// CHECK: math.ctlz %{{\w+}} : i64
func.func @on_the_host(%x: index) -> index {
  %r = math.ctlz %x : index
  return %r : index
}

gpu.module @kernels {
  // CHECK-LABEL: func.func @carry
  // CHECK: %[[SUM:\w+]], %[[CARRY:\w+]] = arith.addui_extended %{{\w+}}, %{{\w+}} : i32, i1
  // CHECK-NEXT: %[[INDEX:\w+]] = arith.index_cast %[[SUM]] : i32 to index
  // CHECK-NEXT: return %[[INDEX]], %[[CARRY]]
  func.func @carry(%x: index) -> (index, i1) {
    %sum, %carry = arith.addui_extended %x, %x : index, i1
    return %sum, %carry : index, i1
  }

  // CHECK-LABEL: func.func @floors
  // CHECK-NEXT: arith.floordivsi %{{\w+}}, %{{\w+}} : i64
  // CHECK-NEXT: arith.divsi %{{\w+}}, %{{\w+}} : i128
  func.func @floors(%a: i64, %b: i64, %x: i128, %y: i128) -> (i64, i128) {
    %short = arith.floordivsi %a, %b : i64
    %long = arith.floordivsi %x, %y : i128
    return %short, %long : i64, i128
  }
}
