// d = a * transpose(b), by one MFMA. Each lane has one element of a and of b, and four of d.
!input = !fly.memref<f32, global, (16,4):(4,1)>
!output = !fly.memref<f32, global, (16,16):(16,1)>
!atom = !fly.mma_atom<!fly_rocdl.cdna3.mfma<16x16x4, (f32, f32) -> f32>>
!one = !fly.memref<f32, register, 1:1>
!four = !fly.memref<f32, register, 4:1>
gpu.module @kernels {
  gpu.func @main(%a: !input, %b: !input, %d: !output) kernel {
    %c1 = arith.constant 1 : i32
    %c4 = arith.constant 4 : i32
    %c16 = arith.constant 16 : i32
    %id = gpu.thread_id x
    %lane = arith.index_cast %id : index to i32
    %row = arith.remui %lane, %c16 : i32
    %group = arith.divui %lane, %c16 : i32
    %at = fly.make_int_tuple(%row, %group) : (i32, i32) -> !fly.int_tuple<(?,?)>
    %x = fly.memref.load(%a, %at) : (!input, !fly.int_tuple<(?,?)>) -> f32
    %y = fly.memref.load(%b, %at) : (!input, !fly.int_tuple<(?,?)>) -> f32

    %1 = fly.make_int_tuple() : () -> !fly.int_tuple<1>
    %4 = fly.make_int_tuple() : () -> !fly.int_tuple<4>
    %scalar = fly.make_layout(%1, %1) : (!fly.int_tuple<1>, !fly.int_tuple<1>) -> !fly.layout<1:1>
    %column = fly.make_layout(%4, %1) : (!fly.int_tuple<4>, !fly.int_tuple<1>) -> !fly.layout<4:1>
    %left = fly.memref.alloca(%scalar) : (!fly.layout<1:1>) -> !one
    %right = fly.memref.alloca(%scalar) : (!fly.layout<1:1>) -> !one
    %sum = fly.memref.alloca(%column) : (!fly.layout<4:1>) -> !four
    %xs = vector.broadcast %x : f32 to vector<1xf32>
    %ys = vector.broadcast %y : f32 to vector<1xf32>
    %zeros = arith.constant dense<0.0> : vector<4xf32>
    fly.memref.store_vec(%xs, %left) : (vector<1xf32>, !one) -> ()
    fly.memref.store_vec(%ys, %right) : (vector<1xf32>, !one) -> ()
    fly.memref.store_vec(%zeros, %sum) : (vector<4xf32>, !four) -> ()
    %atom = fly.make_mma_atom : !atom
    fly.mma_atom_call(%atom, %sum, %left, %right, %sum) : (!atom, !four, !one, !one, !four) -> ()

    %sums = fly.memref.load_vec(%sum) : (!four) -> vector<4xf32>
    %c0 = arith.constant 0 : i32
    %first = arith.muli %group, %c4 : i32
    scf.for %i = %c0 to %c4 step %c1 : i32 {
      %position = arith.index_cast %i : i32 to index
      %value = vector.extract %sums[%position] : f32 from vector<4xf32>
      %m = arith.addi %first, %i : i32
      %to = fly.make_int_tuple(%m, %row) : (i32, i32) -> !fly.int_tuple<(?,?)>
      fly.memref.store(%value, %d, %to) : (f32, !output, !fly.int_tuple<(?,?)>) -> ()
    }
    gpu.return
  }
}
