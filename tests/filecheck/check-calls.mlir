// RUN: not rocdl-build step check-calls %s --chip gfx942 2>&1 | filecheck %s

gpu.module @kernels {
  llvm.func fastcc @fast() {
    llvm.return
  }
  llvm.func @first() attributes {rocdl.kernel} {
    // CHECK: check-calls.mlir:9:5: error: this call has the convention ccc, and 'fast' has fastcc
    llvm.call @fast() : () -> ()
    llvm.return
  }
}
