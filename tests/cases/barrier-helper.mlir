module attributes {gpu.container_module} { gpu.module @k {
  func.func private @sync() attributes {no_inline} { gpu.barrier
    return }
  gpu.func @main(%out: memref<64xindex>) kernel {
    %t = gpu.thread_id x
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %first = arith.cmpi eq, %t, %c0 : index
    scf.if %first { memref.store %c1, %out[%c1] : memref<64xindex> }
    func.call @sync() : () -> ()
    scf.if %first { memref.store %c1, %out[%c0] : memref<64xindex> }
    gpu.return
} } }
