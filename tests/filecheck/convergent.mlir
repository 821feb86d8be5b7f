// RUN: rocdl-build step convergent-helpers %s --chip gfx942 | filecheck %s

gpu.module @kernels {
  llvm.func @helper() {
    llvm.inline_asm has_side_effects "s_barrier", "" : () -> ()
    llvm.return
  }
  llvm.func @main(%f: !llvm.ptr) attributes {rocdl.kernel} {
    llvm.call @helper() : () -> ()
    llvm.call %f() : !llvm.ptr, () -> ()
    llvm.return
  }
}

// CHECK: llvm.func @helper() attributes {convergent}
// CHECK-NEXT: rocdl.wave.barrier
// CHECK-NEXT: llvm.inline_asm
// CHECK: llvm.func @main({{.*}}) attributes {rocdl.kernel}
// CHECK: llvm.call %{{.*}}() {convergent}
