// RUN: rocdl-build step float-classes %s --chip gfx942 | filecheck %s

// 516 is 0x204: the two infinities.
// CHECK-LABEL: func.func @infinite
// CHECK-SAME: (%[[X:\w+]]: f32)
// CHECK-NEXT: %[[IS:\w+]] = "llvm.intr.is.fpclass"(%[[X]]) <{bit = 516 : i32}> : (f32) -> i1
// CHECK-NEXT: return %[[IS]]
func.func @infinite(%x: f32) -> i1 {
  %r = math.isinf %x : f32
  return %r : i1
}

// 264 is 0x108: normal numbers of either sign.
// CHECK-LABEL: func.func @normal
// CHECK-SAME: (%[[X:\w+]]: vector<2xf16>)
// CHECK-NEXT: %[[X0:\w+]] = vector.extract %[[X]][0]
// CHECK-NEXT: %[[IS0:\w+]] = "llvm.intr.is.fpclass"(%[[X0]]) <{bit = 264 : i32}> : (f16) -> i1
// CHECK-NEXT: %[[X1:\w+]] = vector.extract %[[X]][1]
// CHECK-NEXT: %[[IS1:\w+]] = "llvm.intr.is.fpclass"(%[[X1]]) <{bit = 264 : i32}> : (f16) -> i1
// CHECK-NEXT: %[[IS:\w+]] = vector.from_elements %[[IS0]], %[[IS1]] : vector<2xi1>
// CHECK-NEXT: return %[[IS]]
func.func @normal(%x: vector<2xf16>) -> vector<2xi1> {
  %r = math.isnormal %x : vector<2xf16>
  return %r : vector<2xi1>
}

// CHECK-LABEL: func.func @nan_stays
// CHECK-NEXT: math.isnan
// CHECK-NOT: fpclass
func.func @nan_stays(%x: f32) -> i1 {
  %r = math.isnan %x : f32
  return %r : i1
}
