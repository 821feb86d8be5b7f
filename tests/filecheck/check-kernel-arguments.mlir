// RUN: not rocdl-build step check-kernel-arguments %s --chip gfx942 2>&1 | filecheck %s

gpu.module @kernels {
  gpu.func @set(%ignored: memref<*xf32>, %tile: memref<f32, 3>, %x: f32) kernel {
    memref.store %x, %tile[] : memref<f32, 3>
    gpu.return
  }
}

func.func @host(%any: memref<*xf32>, %tile: memref<f32, 3>, %x: f32, %n: index) {
  // CHECK: .mlir:12:3: error: the launch cannot pass memref<f32, 3> as argument 1 of its kernel
  gpu.launch_func @kernels::@set blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%any : memref<*xf32>, %tile : memref<f32, 3>, %x : f32)
  return
}
