// RUN: rocdl-build step assembler-names %s --chip gfx942 | filecheck %s

// CHECK: llvm.mlir.global internal constant @_1st_(
// CHECK: llvm.func @_1st(
// CHECK: llvm.func @__text(
// CHECK: llvm.func @_main_kd(
// CHECK: llvm.func @".bss"()
// CHECK: llvm.func @main(
// CHECK-NEXT: llvm.mlir.addressof @_1st_
// CHECK-NEXT: llvm.call @__text(
// CHECK-NEXT: llvm.call @_main_kd(
gpu.module @kernels {
  llvm.mlir.global internal constant @"1st"(1 : i32) : i32
  llvm.func @_1st() { llvm.return }
  llvm.func @".text"() { llvm.return }
  llvm.func @main.kd() { llvm.return }
  // A declaration has only its name.
  llvm.func @".bss"()
  llvm.func @main() attributes {rocdl.kernel} {
    %first = llvm.mlir.addressof @"1st" : !llvm.ptr
    llvm.call @".text"() : () -> ()
    llvm.call @main.kd() : () -> ()
    llvm.return
  }
}
