// RUN: rocdl-build step gather-kernels %s --chip gfx942 | filecheck %s

// What the host uses too is copied, and the rest moves.
// CHECK: llvm.func @shared
// CHECK-NEXT: llvm.return
// CHECK-NEXT: }
// CHECK-NEXT: gpu.module @kernels {
// CHECK-NEXT: llvm.func @shared
// CHECK: llvm.func @own
// CHECK: llvm.func @stray() attributes {gpu.kernel, rocdl.kernel}
// CHECK: gpu.func @plain() kernel attributes {known_block_size = array<i32: 64, 1, 1>}
// CHECK-NEXT: gpu.return
// CHECK-NEXT: }
// CHECK-NEXT: }
// CHECK-NEXT: func.func @host
llvm.func @shared() { llvm.return }
llvm.func @own() { llvm.return }
llvm.func internal @stray() attributes {gpu.kernel} {
  llvm.call @shared() : () -> ()
  llvm.call @own() : () -> ()
  llvm.return
}
func.func private @plain() attributes {gpu.kernel, gpu.known_block_size = array<i32: 64, 1, 1>} {
  return
}
func.func @host() {
  llvm.call @shared() : () -> ()
  return
}
