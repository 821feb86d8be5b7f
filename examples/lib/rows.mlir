// Work on one row of a matrix, by all the lanes of a wave together.
!matrix = memref<?x?xf32>

func.func private @width(%data: !matrix) -> index {
  %c1 = arith.constant 1 : index
  %width = memref.dim %data, %c1 : !matrix
  return %width : index
}

func.func @row_max(%data: !matrix, %row: index) -> f32 {
  %lowest = arith.constant 0xFF800000 : f32
  %lane = gpu.lane_id
  %lanes = gpu.subgroup_size : index
  %width = func.call @width(%data) : (!matrix) -> index
  %own = scf.for %i = %lane to %width step %lanes iter_args(%so_far = %lowest) -> f32 {
    %x = memref.load %data[%row, %i] : !matrix
    %larger = arith.maxnumf %so_far, %x : f32
    scf.yield %larger : f32
  }
  %max = gpu.subgroup_reduce maxnumf %own uniform : (f32) -> f32
  return %max : f32
}

// The sum of the elements, and that of their squares.
func.func @row_sums(%data: !matrix, %row: index) -> (f32, f32) {
  %zero = arith.constant 0.0 : f32
  %lane = gpu.lane_id
  %lanes = gpu.subgroup_size : index
  %width = func.call @width(%data) : (!matrix) -> index
  %own:2 = scf.for %i = %lane to %width step %lanes iter_args(%plain = %zero, %squared = %zero) -> (f32, f32) {
    %x = memref.load %data[%row, %i] : !matrix
    %more = arith.addf %plain, %x : f32
    %more_squared = math.fma %x, %x, %squared : f32
    scf.yield %more, %more_squared : f32, f32
  }
  %sum = gpu.subgroup_reduce add %own#0 uniform : (f32) -> f32
  %squares = gpu.subgroup_reduce add %own#1 uniform : (f32) -> f32
  return %sum, %squares : f32, f32
}

// x = (x - shift) / divisor
func.func @row_rescale(%data: !matrix, %row: index, %shift: f32, %divisor: f32) {
  %lane = gpu.lane_id
  %lanes = gpu.subgroup_size : index
  %width = func.call @width(%data) : (!matrix) -> index
  scf.for %i = %lane to %width step %lanes {
    %x = memref.load %data[%row, %i] : !matrix
    %shifted = arith.subf %x, %shift : f32
    %scaled = arith.divf %shifted, %divisor : f32
    memref.store %scaled, %data[%row, %i] : !matrix
  }
  return
}
