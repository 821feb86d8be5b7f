// RUN: rocdl-build step pad-bodies %s --chip gfx942 | filecheck %s

// CHECK: scf.if
// CHECK-NEXT: tensor.extract %arg0
// CHECK: else
// CHECK-NEXT: tensor.extract %arg1
func.func @f(%x: tensor<5xf32>, %edge: tensor<2xf32>) -> tensor<7xf32> {
  %r = tensor.pad %x low[2] high[0] {
  ^bb0(%i: index):
    %y = tensor.extract %edge[%i] : tensor<2xf32>
    tensor.yield %y : f32
  } : tensor<5xf32> to tensor<7xf32>
  return %r : tensor<7xf32>
}
