// Right, with 8 threads and data = [-0.4375, -0.3125, -0.75, 0.75, 1.25, 2.5, 5, -5]: data = [-0.5, -0.5, -1, 1, 1, 2, 4, -4].
gpu.module @kernels {
  gpu.func @main(%data: memref<8xf32>) kernel {
    %t = gpu.thread_id x
    %x = memref.load %data[%t] : memref<8xf32>
    %small = arith.truncf %x : f32 to f4E2M1FN
    %y = arith.extf %small : f4E2M1FN to f32
    memref.store %y, %data[%t] : memref<8xf32>
    gpu.return
  }
}
