// Right, with 2 threads and data = [1.000732421875, 1e6]: data = [1, 65504].
gpu.module @kernels {
  gpu.func @main(%data: memref<2xf32>) kernel {
    %t = gpu.thread_id x
    %x = memref.load %data[%t] : memref<2xf32>
    %half = arith.truncf %x toward_zero : f32 to f16
    %y = arith.extf %half : f16 to f32
    memref.store %y, %data[%t] : memref<2xf32>
    gpu.return
  }
}
