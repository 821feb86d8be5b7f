// Right, with 1 thread: out = [1, 1, 1, 1, 1, 1, 1, 1].
gpu.module @kernels {
  gpu.func @main(%out: memref<8xi32>) kernel {
    %c0 = arith.constant 0 : index
    %one = arith.constant 1 : i4
    %flags = memref.alloca() : memref<8xi4>
    affine.for %i = 0 to 8 {
      memref.store %one, %flags[%i] : memref<8xi4>
    }
    %v = vector.transfer_read %flags[%c0], %one : memref<8xi4>, vector<8xi4>
    %wide = arith.extui %v : vector<8xi4> to vector<8xi32>
    vector.store %wide, %out[%c0] : memref<8xi32>, vector<8xi32>
    gpu.return
  }
}
