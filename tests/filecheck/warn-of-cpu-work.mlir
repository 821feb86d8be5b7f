// RUN: rocdl-build step warn-of-cpu-work %s --chip gfx942 --pipeline linalg 2>&1 | filecheck %s

// CHECK-DAG: :7:3: warning: this vector is made on the CPU
// CHECK-DAG: :11:3: warning: this loop runs serially on the CPU
// CHECK-DAG: :6:1: warning: nothing here becomes a kernel
func.func @slow(%to: memref<8xf32>, %row: vector<8xf32>, %x: f32, %i: index, %again: i1) {
  vector.store %row, %to[%i] : memref<8xf32>, vector<8xf32>
  cf.br ^loop
^loop:
  memref.store %x, %to[%i] : memref<8xf32>
  cf.cond_br %again, ^loop, ^end
^end:
  return
}
