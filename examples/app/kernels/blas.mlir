gpu.module @kernels {
  // y += a * x
  gpu.func @axpy(%a: f32, %x: memref<?xf32>, %y: memref<?xf32>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %i = gpu.global_id x
    %count = memref.dim %y, %c0 : memref<?xf32>
    %inside = arith.cmpi ult, %i, %count : index
    scf.if %inside {
      %u = memref.load %x[%i] : memref<?xf32>
      %v = memref.load %y[%i] : memref<?xf32>
      %w = math.fma %a, %u, %v : f32
      memref.store %w, %y[%i] : memref<?xf32>
    }
    gpu.return
  }
}
