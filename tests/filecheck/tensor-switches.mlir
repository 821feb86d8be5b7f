// RUN: rocdl-build step tensor-switches %s --chip gfx942 | filecheck %s

// CHECK: %[[IS_SEVEN:\w+]] = arith.cmpi eq, %arg0, %c7
// CHECK-NEXT: scf.if %[[IS_SEVEN]]
// CHECK-NEXT: scf.yield %arg1
// CHECK-NEXT: else
// CHECK-NEXT: scf.yield %arg2
func.func @f(%n: index, %a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %r = scf.index_switch %n -> tensor<4xf32>
  case 7 { scf.yield %a : tensor<4xf32> }
  default { scf.yield %b : tensor<4xf32> }
  return %r : tensor<4xf32>
}
