// c = a * transpose(bt), for 256 x 256 matrices. Launch 16 x 16 blocks of one wave; each makes a 16 x 16 tile.
// CDNA: each quarter of the wave supplies 4 values of k, and gets 4 rows of the tile.
gpu.module @kernels {
  gpu.func @matmul(%a: memref<256x256xf16>, %bt: memref<256x256xf16>, %c: memref<256x256xf32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %lane = gpu.thread_id x
    %tile_column = gpu.block_id x
    %tile_row = gpu.block_id y
    %row = affine.apply affine_map<(tile, lane) -> (tile * 16 + lane mod 16)>(%tile_row, %lane)
    %column = affine.apply affine_map<(tile, lane) -> (tile * 16 + lane mod 16)>(%tile_column, %lane)
    %zero = arith.constant dense<0.0> : vector<4xf32>
    %sum = affine.for %step = 0 to 16 iter_args(%partial = %zero) -> vector<4xf32> {
      %k = affine.apply affine_map<(step, lane) -> (step * 16 + (lane floordiv 16) * 4)>(%step, %lane)
      %left = vector.load %a[%row, %k] : memref<256x256xf16>, vector<4xf16>
      %right = vector.load %bt[%column, %k] : memref<256x256xf16>, vector<4xf16>
      %next = amdgpu.mfma 16x16x16 %left * %right + %partial blgp = none : vector<4xf16>, vector<4xf16>, vector<4xf32>
      affine.yield %next : vector<4xf32>
    }
    affine.for %i = 0 to 4 {
      %out_row = affine.apply affine_map<(tile, lane, i) -> (tile * 16 + (lane floordiv 16) * 4 + i)>(%tile_row, %lane, %i)
      %value = vector.extract %sum[%i] : f32 from vector<4xf32>
      memref.store %value, %c[%out_row, %column] : memref<256x256xf32>
    }
    gpu.return
  }
}
