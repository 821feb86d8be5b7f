// out[i] = tanh(value) for each of a block's threads.
gpu.module @kernels {
  gpu.func @fill(%out: memref<256xf32>, %value: f32) kernel {
    %i = gpu.thread_id x
    %y = math.tanh %value : f32
    memref.store %y, %out[%i] : memref<256xf32>
    gpu.return
  }
}
