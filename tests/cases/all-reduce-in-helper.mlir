gpu.module @kernels {
  func.func private @least(%x: i32) -> i32 attributes {no_inline} {
    %sum = gpu.all_reduce minsi %x {} : (i32) -> i32
    return %sum : i32
  }
  gpu.func @main(%out: memref<128xi32>) kernel {
    %t = gpu.thread_id x
    %seven = arith.constant 7 : i32
    %c64 = arith.constant 64 : index
    %late = arith.cmpi uge, %t, %c64 : index
    scf.if %late {
      %n = func.call @least(%seven) : (i32) -> i32
      memref.store %n, %out[%t] : memref<128xi32>
    }
    gpu.return
  }
}
