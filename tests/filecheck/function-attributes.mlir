// RUN: rocdl-build step waves-per-eu %s --chip gfx942 --set waves-per-eu=4 2>&1 | filecheck %s

// CHECK: function-attributes.mlir:10:3: warning: kernel 'own' has amdgpu-waves-per-eu already
gpu.module @kernels {
  // CHECK: llvm.func @main() {{.*}}passthrough = ["cold", ["amdgpu-waves-per-eu", "4"]]
  llvm.func @main() attributes {rocdl.kernel, passthrough = ["cold"]} {
    llvm.return
  }
  // CHECK-NOT: passthrough
  llvm.func @own() attributes {rocdl.kernel, rocdl.waves_per_eu = 2 : i32} {
    llvm.return
  }
  llvm.func @helper() {
    llvm.return
  }
}
