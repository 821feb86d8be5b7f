// RUN: rocdl-build step block-tensors %s --chip gfx942 | filecheck %s

// CHECK: func.func
// CHECK-NEXT: cf.br
// CHECK-NEXT: ^bb1(%[[GIVEN:\w+]]: tensor
// CHECK-NEXT: %[[OWN:\w+]] = linalg.generic {{.*}} ins(%[[GIVEN]] : {{.*}}) outs(%[[GIVEN]] :
// CHECK: tensor.extract %[[OWN]]
func.func @f(%a: tensor<f32> {bufferization.writable = false}) -> f32 {
  cf.br ^next(%a : tensor<f32>)
^next(%b: tensor<f32>):
  %x = tensor.extract %b[] : tensor<f32>
  return %x : f32
}
