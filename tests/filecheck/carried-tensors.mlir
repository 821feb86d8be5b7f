// RUN: rocdl-build step carried-tensors %s --chip gfx942 --pipeline linalg | filecheck %s

// CHECK: %[[OWN:\w+]] = tensor.insert
// CHECK-NEXT: %[[COPY:\w+]] = bufferization.alloc_tensor() copy(%[[OWN]])
// CHECK-NEXT: scf.yield %[[OWN]], %[[COPY]]
!t = tensor<f32>
func.func @f(%a: !t, %x: f32, %more: i1) -> (!t, !t) {
  %r:2 = scf.while (%b = %a, %c = %a) : (!t, !t) -> (!t, !t) {
    scf.condition(%more) %b, %c : !t, !t
  } do {
  ^bb0(%b: !t, %c: !t):
    %new = tensor.insert %x into %b[] : !t
    scf.yield %new, %new : !t, !t
  }
  return %r#0, %r#1 : !t, !t
}
