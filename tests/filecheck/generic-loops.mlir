// RUN: rocdl-build step generic-to-loops %s --chip gfx942 --pipeline linalg | filecheck %s

// CHECK-LABEL: func.func @sums
// CHECK: scf.parallel
// CHECK: scf.parallel {{.*}} init
// CHECK: scf.reduce(
func.func @sums(%a: memref<4x9xf32>, %out: memref<4xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}
      ins(%a : memref<4x9xf32>) outs(%out : memref<4xf32>) {
  ^bb0(%x: f32, %sum: f32):
    %more = arith.addf %sum, %x : f32
    linalg.yield %more : f32
  }
  return
}

// Both loops are called parallel, but their iterations write to the same places.
// CHECK-LABEL: func.func @overlapping
// CHECK: scf.for
// CHECK: scf.for
func.func @overlapping(%a: memref<4x9xf32>, %out: memref<12xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i + j)>], iterator_types = ["parallel", "parallel"]}
      ins(%a : memref<4x9xf32>) outs(%out : memref<12xf32>) {
  ^bb0(%x: f32, %sum: f32):
    %more = arith.addf %sum, %x : f32
    linalg.yield %more : f32
  }
  return
}
