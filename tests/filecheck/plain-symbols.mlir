// RUN: rocdl-build step plain-symbols %s --chip gfx942 | filecheck %s

// CHECK-LABEL: gpu.module @kernels
gpu.module @kernels {
  // A function of the module keeps its body and loses its wrapper.
  // CHECK-NEXT: llvm.func @defined(%[[X:\w+]]: f32) -> f32
  // CHECK-NEXT: llvm.return %[[X]] : f32
  // CHECK-NEXT: }
  llvm.func @defined(%x: f32) -> f32 {
    llvm.return %x : f32
  }
  llvm.func @_mlir_ciface_defined(%x: f32) -> f32 {
    %r = llvm.call @defined(%x) : (f32) -> f32
    llvm.return %r : f32
  }

  // An outside function becomes a declaration, with its wrapper's linkage.
  // CHECK-NEXT: llvm.func @outside(f32) -> f32
  llvm.func private @outside(%x: f32) -> f32 {
    %r = llvm.call @_mlir_ciface_outside(%x) : (f32) -> f32
    llvm.return %r : f32
  }
  llvm.func @_mlir_ciface_outside(f32) -> f32

  // CHECK-NEXT: llvm.func @_mlir_ciface_wraps_nothing(f32)
  // CHECK-NOT: llvm.func
  llvm.func @_mlir_ciface_wraps_nothing(f32)
}
