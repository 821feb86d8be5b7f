// RUN: rocdl-build step launch-parallel-loops %s --chip gfx942 --pipeline linalg | filecheck %s

// Blocks are whole waves, and the index that is last in memory moves fastest, though its loop is the outer one.
// CHECK: %[[THREADS:\w+]] = arith.constant 128 : index
// CHECK: gpu.launch {{.*}} threads({{.*}}) in (%{{\w+}} = %[[THREADS]],
// CHECK: scf.if
// CHECK: %[[REST:\w+]] = arith.remui
// CHECK: %[[SCALED:\w+]] = arith.muli %[[REST]]
// CHECK: %[[COLUMN:\w+]] = arith.addi %{{\w+}}, %[[SCALED]]
// CHECK: memref.store %{{\w+}}, %{{\w+}}[%{{\w+}}, %[[COLUMN]]]
func.func @fill(%out: memref<10x7xf32>, %value: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c7 = arith.constant 7 : index
  scf.parallel (%column) = (%c0) to (%c7) step (%c1) {
    %c10 = arith.constant 10 : index
    scf.parallel (%row) = (%c0) to (%c10) step (%c1) {
      memref.store %value, %out[%row, %column] : memref<10x7xf32>
    }
  }
  return
}
