// Gives each row a mean of 0 and a variance of 1, in place. Launch one block per row, of one wave.
!matrix = memref<?x?xf32>

gpu.module @kernels {
  func.func private @row_sums(!matrix, index) -> (f32, f32)
  func.func private @row_rescale(!matrix, index, f32, f32)

  gpu.func @layer_norm(%data: !matrix, %epsilon: f32) kernel {
    %c1 = arith.constant 1 : index
    %zero = arith.constant 0.0 : f32
    %one = arith.constant 1.0 : f32
    %row = gpu.block_id x
    %width = memref.dim %data, %c1 : !matrix
    %whole = arith.index_cast %width : index to i32
    %count = arith.sitofp %whole : i32 to f32

    // The mean comes off first, so that a large one does not drown the variance.
    %first:2 = func.call @row_sums(%data, %row) : (!matrix, index) -> (f32, f32)
    %mean = arith.divf %first#0, %count : f32
    func.call @row_rescale(%data, %row, %mean, %one) : (!matrix, index, f32, f32) -> ()

    %second:2 = func.call @row_sums(%data, %row) : (!matrix, index) -> (f32, f32)
    %variance = arith.divf %second#1, %count : f32
    %padded = arith.addf %variance, %epsilon : f32
    %deviation = math.sqrt %padded : f32
    func.call @row_rescale(%data, %row, %zero, %deviation) : (!matrix, index, f32, f32) -> ()
    gpu.return
  }
}
