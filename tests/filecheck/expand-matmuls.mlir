// RUN: rocdl-build step matmul %s --chip gfx942 --pipeline linalg | filecheck %s

!m = memref<16x16xf32>

// The fill becomes the start of the sums, and the tile shrinks to one wave's.
// CHECK-NOT: linalg.generic
// CHECK: %[[THREADS:\w+]] = arith.constant 64 : index
// CHECK: gpu.launch {{.*}} threads({{.*}}) in (%{{\w+}} = %[[THREADS]],
// CHECK: gpu.subgroup_mma_compute
// CHECK-NOT: linalg.generic
func.func @product(%a: !m, %c: !m, %start: f32) {
  linalg.generic {indexing_maps = [affine_map<(m, n) -> (m, n)>], iterator_types = ["parallel", "parallel"]} outs(%c : !m) {
  ^bb0(%old: f32):
    linalg.yield %start : f32
  }
  linalg.generic {
    indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
    iterator_types = ["parallel", "parallel", "reduction"]
  } ins(%a, %a : !m, !m) outs(%c : !m) {
  ^bb0(%x: f32, %y: f32, %sum: f32):
    %term = arith.mulf %x, %y : f32
    %more = arith.addf %sum, %term : f32
    linalg.yield %more : f32
  }
  return
}
