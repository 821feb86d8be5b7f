// RUN: not rocdl-build step check-launch-sizes %s --chip gfx942 2>&1 | filecheck %s

gpu.module @kernels {
  gpu.func @idle() kernel { gpu.return }
}

func.func @host(%n: index) {
  %side = arith.constant 33 : index
  // CHECK: .mlir:10:3: error: this launch cannot succeed: a block has at most 1024 threads, and this has 1089
  gpu.launch_func @kernels::@idle blocks in (%n, %n, %n) threads in (%side, %side, %n)
  return
}
