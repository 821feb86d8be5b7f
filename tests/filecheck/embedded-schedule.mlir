// RUN: rocdl-build step embedded-schedule %s --chip gfx942 | filecheck %s

module attributes {transform.with_named_sequence} {
  func.func @f() attributes {transform.target_tag = "payload"} {
    return
  }

  transform.named_sequence @mark(%f: !transform.any_op {transform.readonly}) {
    transform.annotate %f "first" : !transform.any_op
    transform.yield
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.include @mark failures(propagate) (%f) : (!transform.any_op) -> ()
    transform.yield
  }

  transform.sequence failures(propagate) {
  ^bb0(%root: !transform.any_op):
    %f = transform.structured.match attributes {first} in %root : (!transform.any_op) -> !transform.any_op
    transform.annotate %f "second" : !transform.any_op
  }

  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %new = transform.apply_registered_pass "canonicalize" to %root : (!transform.any_op) -> !transform.any_op
      %f = transform.structured.match attributes {second} in %new : (!transform.any_op) -> !transform.any_op
      transform.annotate %f "third" : !transform.any_op
      transform.yield
    }
    transform.named_sequence @unused(%root: !transform.any_op {transform.readonly}) {
      transform.annotate %root "never" : !transform.any_op
      transform.yield
    }
  }
}

// CHECK: module {
// CHECK-NEXT: func.func @f() attributes {first, second, third} {
// CHECK-NOT: transform
// CHECK-NOT: module
