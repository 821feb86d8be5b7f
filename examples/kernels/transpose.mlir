// out = transpose(in), for sizes that are multiples of 32. Each block of 32 x 8 threads moves one tile through LDS,
// so that both its reads and its writes are contiguous. The 33rd column keeps a tile's rows in different banks.
!tile = memref<32x33xf32, #gpu.address_space<workgroup>>
#within = affine_map<(tile, offset) -> (tile * 32 + offset)>
#step = affine_map<(y, i) -> (y + i * 8)>
gpu.module @kernels {
  gpu.func @transpose(%in: memref<?x?xf32>, %out: memref<?x?xf32>) kernel
      attributes {known_block_size = array<i32: 32, 8, 1>} {
    %x = gpu.thread_id x
    %y = gpu.thread_id y
    %tile_column = gpu.block_id x
    %tile_row = gpu.block_id y
    %tile = memref.alloc() : !tile
    affine.for %i = 0 to 4 {
      %line = affine.apply #step(%y, %i)
      %row = affine.apply #within(%tile_row, %line)
      %column = affine.apply #within(%tile_column, %x)
      %value = memref.load %in[%row, %column] : memref<?x?xf32>
      memref.store %value, %tile[%line, %x] : !tile
    }
    gpu.barrier
    affine.for %i = 0 to 4 {
      %line = affine.apply #step(%y, %i)
      %row = affine.apply #within(%tile_column, %line)
      %column = affine.apply #within(%tile_row, %x)
      %value = memref.load %tile[%x, %line] : !tile
      memref.store %value, %out[%row, %column] : memref<?x?xf32>
    }
    gpu.return
  }
}
