// RUN: rocdl-build step launch-mapped-loops %s --chip gfx942 | filecheck %s

// CHECK-LABEL: func.func @rows
// CHECK-SAME: %[[N:\w+]]: index
// CHECK: arith.maxsi %[[N]]
// CHECK: %[[BLOCKS:\w+]] = arith.minui
// CHECK: %[[THREADS:\w+]] = arith.constant 1024 : index
// CHECK: gpu.launch blocks({{.*}}) in (%{{\w+}} = %[[BLOCKS]], {{.*}}) threads({{.*}}) in (%{{\w+}} = %[[THREADS]],
// CHECK-NEXT: scf.forall
func.func @rows(%out: memref<?x5000xindex>, %n: index) {
  scf.forall (%i) in (%n) {
    scf.forall (%j) in (5000) {
      memref.store %j, %out[%i, %j] : memref<?x5000xindex>
    } {mapping = [#gpu.thread<x>]}
  } {mapping = [#gpu.block<x>]}
  return
}

// CHECK-LABEL: func.func @unmapped
// CHECK-NOT: gpu.launch
func.func @unmapped(%out: memref<8xindex>) {
  scf.forall (%i) in (8) {
    memref.store %i, %out[%i] : memref<8xindex>
  }
  return
}
