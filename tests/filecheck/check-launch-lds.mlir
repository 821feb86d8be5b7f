// RUN: not rocdl-build step check-launch-lds %s --chip gfx942 2>&1 | filecheck %s

gpu.module @kernels {
  gpu.func @idle() kernel { gpu.return }
}

func.func @host(%n: index) {
  %bytes = arith.constant 65537 : i32
  // CHECK: .mlir:10:3: error: this launch cannot succeed: it needs 65537 bytes of dynamic LDS
  gpu.launch_func @kernels::@idle blocks in (%n, %n, %n) threads in (%n, %n, %n) dynamic_shared_memory_size %bytes
  return
}
