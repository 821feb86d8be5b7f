// RUN: rocdl-build step launch-clusters %s --chip gfx942 | filecheck %s

gpu.module @kernels {
  gpu.func @idle(%n: index) kernel { gpu.return }
}

// CHECK: gpu.launch_func @kernels::@idle blocks in (%[[N:\w+]], {{.*}} args(%[[N]] : index)
func.func @host(%n: index) {
  %one = arith.constant 1 : index
  gpu.launch_func @kernels::@idle clusters in (%one, %one, %one) blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%n : index)
  return
}
