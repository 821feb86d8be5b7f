// RUN: not rocdl-build step check-scalable %s --chip gfx942 2>&1 | filecheck %s

gpu.module @kernels {
  func.func @f(%x: f32) {
    %fixed = vector.broadcast %x : f32 to vector<2x4xf32>
    // CHECK: check-scalable.mlir:7:17: error: AMD GPUs have no scalable vectors, which vector.broadcast needs
    %scalable = vector.broadcast %x : f32 to vector<2x[4]xf32>
    return
  }
}
