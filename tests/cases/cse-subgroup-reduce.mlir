gpu.module @kernels {
  gpu.func @main(%out: memref<8xi32>) kernel {
    %t = gpu.thread_id x
    %one = arith.constant 1 : i32
    %odd = arith.index_cast %t : index to i1
    %all = gpu.subgroup_reduce add %one : (i32) -> i32
    memref.store %all, %out[%t] : memref<8xi32>
    scf.if %odd {
      %some = gpu.subgroup_reduce add %one : (i32) -> i32
      memref.store %some, %out[%t] : memref<8xi32>
    }
    gpu.return
  }
}
