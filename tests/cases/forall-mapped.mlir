gpu.module @kernels {
  gpu.func @main(%out: memref<128xi32>) kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
    %one = arith.constant 1 : i32
    scf.forall (%i) in (128) {
      %x = memref.load %out[%i] : memref<128xi32>
      %y = arith.addi %x, %one : i32
      memref.store %y, %out[%i] : memref<128xi32>
    } {mapping = [#gpu.thread<x>]}
    gpu.return
  }
}
