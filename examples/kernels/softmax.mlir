// Softmax of each row, in place. Launch one block per row, of one wave: 64 threads on CDNA, 32 on RDNA.
gpu.module @kernels {
  gpu.func @softmax(%data: memref<?x?xf32>) kernel {
    %c1 = arith.constant 1 : index
    %zero = arith.constant 0.0 : f32
    %lowest = arith.constant 0xFF800000 : f32
    %row = gpu.block_id x
    %lane = gpu.lane_id
    %lanes = gpu.subgroup_size : index
    %width = memref.dim %data, %c1 : memref<?x?xf32>

    %own_max = scf.for %i = %lane to %width step %lanes iter_args(%so_far = %lowest) -> f32 {
      %x = memref.load %data[%row, %i] : memref<?x?xf32>
      %larger = arith.maxnumf %so_far, %x : f32
      scf.yield %larger : f32
    }
    %max = gpu.subgroup_reduce maxnumf %own_max uniform : (f32) -> f32

    %own_sum = scf.for %i = %lane to %width step %lanes iter_args(%so_far = %zero) -> f32 {
      %x = memref.load %data[%row, %i] : memref<?x?xf32>
      %shifted = arith.subf %x, %max : f32
      %power = math.exp %shifted : f32
      memref.store %power, %data[%row, %i] : memref<?x?xf32>
      %more = arith.addf %so_far, %power : f32
      scf.yield %more : f32
    }
    %sum = gpu.subgroup_reduce add %own_sum uniform : (f32) -> f32

    scf.for %i = %lane to %width step %lanes {
      %power = memref.load %data[%row, %i] : memref<?x?xf32>
      %share = arith.divf %power, %sum : f32
      memref.store %share, %data[%row, %i] : memref<?x?xf32>
    }
    gpu.return
  }
}
