// RUN: rocdl-build step inline-all %s --chip gfx1310 | filecheck %s
// RUN: sed 's/@linked() : /@helper() : /' %s > recursive.mlir; not rocdl-build step inline-all recursive.mlir --chip gfx1310 2>&1 | filecheck %s --check-prefix=RECURSIVE
// RUN: sed 's/addressof @main/addressof @helper/' %s > address.mlir; not rocdl-build step inline-all address.mlir --chip gfx1310 2>&1 | filecheck %s --check-prefix=ADDRESS

gpu.module @kernels {
  llvm.func @linked()
  llvm.func @helper() attributes {no_inline} {
    llvm.call @linked() : () -> ()
    llvm.return
  }
  llvm.func @main() attributes {rocdl.kernel} {
    %address = llvm.mlir.addressof @main : !llvm.ptr
    llvm.call @helper() : () -> ()
    llvm.return
  }
}

// CHECK: llvm.func linkonce_odr @helper() attributes {always_inline}
// CHECK: llvm.call @linked() {always_inline}
// CHECK: llvm.func @main() attributes {rocdl.kernel}
// RECURSIVE: recursive.mlir:8:5: error: this call is recursive, and LLVM can build no function but a kernel
// ADDRESS: address.mlir:12:16: error: this takes the address of @helper, and LLVM can build no function but a kernel
