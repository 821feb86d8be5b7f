// RUN: rocdl-build step fuse-on-buffers %s --chip gfx942 --pipeline linalg | filecheck %s

!m = memref<4x4xf32>
#same = {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
#turned = {indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}

// The first two fuse, and need no buffer between them. The third reads what other iterations have written.
// CHECK: linalg.generic {{.*}} ins(%arg0 : memref<4x4xf32>) outs(%arg1 : memref<4x4xf32>)
// CHECK: math.absf
// CHECK-NEXT: math.exp
// CHECK: linalg.generic {{.*}} ins(%arg1 : memref<4x4xf32>) outs(%arg2 : memref<4x4xf32>)
func.func @chain(%a: !m, %b: !m, %c: !m) {
  %between = memref.alloc() : !m
  linalg.generic #same ins(%a : !m) outs(%between : !m) {
  ^bb0(%x: f32, %old: f32):
    %y = math.absf %x : f32
    linalg.yield %y : f32
  }
  linalg.generic #same ins(%between : !m) outs(%b : !m) {
  ^bb0(%x: f32, %old: f32):
    %y = math.exp %x : f32
    linalg.yield %y : f32
  }
  linalg.generic #turned ins(%b : !m) outs(%c : !m) {
  ^bb0(%x: f32, %old: f32):
    linalg.yield %x : f32
  }
  return
}
