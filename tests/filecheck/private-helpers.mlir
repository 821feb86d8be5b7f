// RUN: rocdl-build step private-helpers %s --chip gfx942 | filecheck %s

gpu.module @kernels {
  // CHECK: llvm.func @outside()
  llvm.func @outside() attributes {sym_visibility = "private"}
  // CHECK: llvm.func linkonce_odr @own()
  llvm.func @own() attributes {sym_visibility = "private"} {
    llvm.return
  }
  // CHECK: llvm.func @exported()
  llvm.func @exported() {
    llvm.call @own() : () -> ()
    llvm.return
  }
}
