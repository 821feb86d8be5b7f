// RUN: rocdl-build step tosa-broadcasts %s --chip gfx942 --pipeline linalg | filecheck %s

// CHECK-NOT: scf.if
// CHECK: linalg.generic
// CHECK: %[[AT:\w+]] = arith.select %arg2
// CHECK-NEXT: tensor.extract %arg0[%[[AT]]]
func.func @stretch(%x: tensor<?xf32>, %size: index, %is_one: i1) -> tensor<?xf32> {
  %r = scf.if %is_one -> tensor<?xf32> {
    %empty = tensor.empty(%size) : tensor<?xf32>
    %all = linalg.generic {indexing_maps = [affine_map<(i) -> (0)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
        ins(%x : tensor<?xf32>) outs(%empty : tensor<?xf32>) {
    ^bb0(%first: f32, %old: f32):
      linalg.yield %first : f32
    } -> tensor<?xf32>
    scf.yield %all : tensor<?xf32>
  } else {
    scf.yield %x : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}
