// Right, with in = the byte 0: out = 2^-127 (5.877e-39); f8E8M0FNU has no zero.
gpu.module @kernels {
  gpu.func @main(%in: memref<1xf8E8M0FNU>, %out: memref<1xf32>) kernel {
    %c0 = arith.constant 0 : index
    %x = memref.load %in[%c0] : memref<1xf8E8M0FNU>
    %y = arith.extf %x : f8E8M0FNU to f32
    memref.store %y, %out[%c0] : memref<1xf32>
    gpu.return
  }
}
