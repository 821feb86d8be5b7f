// RUN: not rocdl-build step check-tensors %s --chip gfx942 2>&1 | filecheck %s

gpu.module @kernels {
  // CHECK: check-tensors.mlir:5:3: error: a kernel cannot take a tensor; give it a memref
  gpu.func @f(%given: tensor<f32>, %out: memref<f32>) kernel {
    %x = tensor.extract %given[] : tensor<f32>
    memref.store %x, %out[] : memref<f32>
    gpu.return
  }
}
