// RUN: rocdl-build step flush-denormals %s --chip gfx942 --set denormals=flush | filecheck %s

gpu.module @kernels {
  // CHECK: llvm.func @helper() {{.*}}float_input_mode = preservesign
  llvm.func @helper() {
    llvm.return
  }
  // CHECK-NOT: denormal_fpenv
  llvm.func @declared()
}
