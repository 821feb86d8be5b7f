// Softmax of each row, in place. Launch one block per row, of one wave: 64 threads on CDNA, 32 on RDNA.
!matrix = memref<?x?xf32>

gpu.module @kernels {
  func.func private @row_max(!matrix, index) -> f32
  func.func private @row_sums(!matrix, index) -> (f32, f32)
  func.func private @row_rescale(!matrix, index, f32, f32)

  gpu.func @softmax(%data: !matrix) kernel {
    %c1 = arith.constant 1 : index
    %zero = arith.constant 0.0 : f32
    %row = gpu.block_id x
    %lane = gpu.lane_id
    %lanes = gpu.subgroup_size : index
    %width = memref.dim %data, %c1 : !matrix

    %max = func.call @row_max(%data, %row) : (!matrix, index) -> f32
    scf.for %i = %lane to %width step %lanes {
      %x = memref.load %data[%row, %i] : !matrix
      %shifted = arith.subf %x, %max : f32
      %power = math.exp %shifted : f32
      memref.store %power, %data[%row, %i] : !matrix
    }
    %sum, %unused = func.call @row_sums(%data, %row) : (!matrix, index) -> (f32, f32)
    func.call @row_rescale(%data, %row, %zero, %sum) : (!matrix, index, f32, f32) -> ()
    gpu.return
  }
}
