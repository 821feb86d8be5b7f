// c = a * transpose(bt), for 256 x 256 matrices. Launch 16 x 16 blocks of one wave; each makes a 16 x 16 tile.
// RDNA 3: both halves of the wave supply all 16 values of k, and get alternate rows of the tile.
gpu.module @kernels {
  gpu.func @matmul(%a: memref<256x256xf16>, %bt: memref<256x256xf16>, %c: memref<256x256xf32>) kernel
      attributes {known_block_size = array<i32: 32, 1, 1>} {
    %lane = gpu.thread_id x
    %tile_column = gpu.block_id x
    %tile_row = gpu.block_id y
    %row = affine.apply affine_map<(tile, lane) -> (tile * 16 + lane mod 16)>(%tile_row, %lane)
    %column = affine.apply affine_map<(tile, lane) -> (tile * 16 + lane mod 16)>(%tile_column, %lane)
    %zero = arith.constant dense<0.0> : vector<8xf32>
    %sum = affine.for %step = 0 to 16 iter_args(%partial = %zero) -> vector<8xf32> {
      %k = affine.apply affine_map<(step, lane) -> (step * 16)>(%step, %lane)
      %left = vector.load %a[%row, %k] : memref<256x256xf16>, vector<16xf16>
      %right = vector.load %bt[%column, %k] : memref<256x256xf16>, vector<16xf16>
      %next = amdgpu.wmma 16x16x16 %left * %right + %partial : vector<16xf16>, vector<16xf16>, vector<8xf32>
      affine.yield %next : vector<8xf32>
    }
    affine.for %i = 0 to 8 {
      %out_row = affine.apply affine_map<(tile, lane, i) -> (tile * 16 + i * 2 + lane floordiv 16)>(%tile_row, %lane, %i)
      %value = vector.extract %sum[%i] : f32 from vector<8xf32>
      memref.store %value, %c[%out_row, %column] : memref<256x256xf32>
    }
    gpu.return
  }
}
