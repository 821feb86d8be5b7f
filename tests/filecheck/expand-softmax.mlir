// RUN: rocdl-build step softmax %s --chip gfx942 --pipeline linalg | filecheck %s

// CHECK: scf.parallel
// CHECK: scf.parallel {{.*}} -> f32
// CHECK: arith.maximumf
// CHECK: scf.parallel {{.*}} -> f32
// CHECK: arith.addf
// CHECK: scf.parallel
// CHECK: arith.truncf {{.*}} f32 to f16
func.func @rows(%data: memref<?x9xf16>) {
  linalg.softmax dimension(1) ins(%data : memref<?x9xf16>) outs(%data : memref<?x9xf16>)
  return
}
