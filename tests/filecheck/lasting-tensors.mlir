// RUN: rocdl-build step lasting-tensors %s --chip gfx942 | filecheck %s

// CHECK: affine.for
// CHECK: [[OWN:%.*]] = tensor.empty
// CHECK: tensor.insert %arg1 into [[OWN]]
// CHECK: }
// CHECK: tensor.extract %arg0
func.func @each_trip(%start: tensor<4xf32>, %x: f32) {
  %empty = tensor.empty() : tensor<4xf32>
  affine.for %i = 0 to 4 {
    %a = tensor.insert %x into %empty[%i] : tensor<4xf32>
    %b = tensor.insert %x into %start[%i] : tensor<4xf32>
  }
  return
}
