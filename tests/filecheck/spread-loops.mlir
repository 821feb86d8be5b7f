// RUN: rocdl-build step spread-mapped-loops %s --chip gfx942 | filecheck %s

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @any_launch
  // CHECK: %[[ID:\w+]] = gpu.thread_id x
  // CHECK: %[[SIZE:\w+]] = gpu.block_dim x
  // CHECK: gpu.thread_id y
  // CHECK: gpu.thread_id z
  // CHECK: scf.for %{{\w+}} = %{{\w+}} to %{{\w+}} step %[[SIZE]] {
  // CHECK: memref.store
  // CHECK-NEXT: }
  // CHECK-NEXT: gpu.barrier
  // CHECK-NEXT: memref.load
  gpu.func @any_launch(%out: memref<100xindex>, %at: index) kernel {
    scf.forall (%i) in (100) {
      memref.store %i, %out[%i] : memref<100xindex>
    } {mapping = [#gpu.thread<x>]}
    %x = memref.load %out[%at] : memref<100xindex>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @exact_fit
  // CHECK-NOT: scf.for
  // CHECK-NOT: gpu.barrier
  // CHECK: gpu.return
  gpu.func @exact_fit(%out: memref<100xindex>) kernel attributes {known_block_size = array<i32: 100, 1, 1>} {
    scf.forall (%i) in (100) {
      memref.store %i, %out[%i] : memref<100xindex>
    } {mapping = [#gpu.thread<x>]}
    gpu.return
  }
}
