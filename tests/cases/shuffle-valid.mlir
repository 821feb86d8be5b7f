module attributes {gpu.container_module} { gpu.module @k {
  gpu.func @main(%ok: memref<2x64xi32>, %got: memref<2x64xi32>) kernel {
    %t = gpu.thread_id x
    %v = arith.index_cast %t : index to i32
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %w = arith.constant 32 : i32
    %a, %av = gpu.shuffle idx %v, %zero, %w : i32
    %b, %bv = gpu.shuffle up %v, %one, %w : i32
    %ai = arith.extui %av : i1 to i32
    %bi = arith.extui %bv : i1 to i32
    memref.store %ai, %ok[%c0, %t] : memref<2x64xi32>
    memref.store %bi, %ok[%c1, %t] : memref<2x64xi32>
    memref.store %a, %got[%c0, %t] : memref<2x64xi32>
    memref.store %b, %got[%c1, %t] : memref<2x64xi32>
    gpu.return
} } }
