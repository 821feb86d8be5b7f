// RUN: rocdl-build step block-size-limit %s --chip gfx942 | filecheck %s
// RUN: rocdl-build step block-size-limit %s --chip gfx942 --set max-block-size=128 | filecheck %s --check-prefix=SMALL

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @unknown_size
  // CHECK-SAME: rocdl.flat_work_group_size = "1,1024"
  // SMALL-LABEL: gpu.func @unknown_size
  // SMALL-SAME: rocdl.flat_work_group_size = "1,128"
  gpu.func @unknown_size() kernel {
    gpu.return
  }

  // CHECK-LABEL: gpu.func @own_limit
  // CHECK-SAME: rocdl.flat_work_group_size = "64,64"
  gpu.func @own_limit() kernel attributes {rocdl.flat_work_group_size = "64,64"} {
    gpu.return
  }

  // CHECK-LABEL: gpu.func @known_size
  // CHECK-NOT: rocdl.flat_work_group_size
  gpu.func @known_size() kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
    gpu.return
  }

  // CHECK-LABEL: gpu.func @no_kernel
  // CHECK-NOT: rocdl.flat_work_group_size
  gpu.func @no_kernel() {
    gpu.return
  }
}
