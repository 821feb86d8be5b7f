module attributes {gpu.container_module} { gpu.module @k {
  func.func private @neighbour(%x: f32) -> f32 attributes {no_inline} {
    %one = arith.constant 1 : i32
    %w = arith.constant 64 : i32
    %s, %ok = gpu.shuffle xor %x, %one, %w : f32
    return %s : f32 }
  gpu.func @main(%in: memref<64xf32>, %out: memref<64xf32>, %n: index) kernel {
    %t = gpu.thread_id x
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %x = memref.load %in[%t] : memref<64xf32>
    %first = arith.cmpi eq, %t, %c0 : index
    scf.if %first { memref.store %x, %out[%c1] : memref<64xf32> }
    %y = func.call @neighbour(%x) : (f32) -> f32
    scf.if %first { memref.store %y, %out[%c0] : memref<64xf32> }
    gpu.return
} } }
