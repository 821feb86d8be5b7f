// RUN: rocdl-build step store-counter-waits %s --chip gfx1100 | filecheck %s

gpu.module @kernels {
  func.func @wait() {
    amdgpu.memory_counter_wait load(100) store(2)
    return
  }
}

// CHECK: llvm.inline_asm has_side_effects "s_waitcnt_vscnt null, 2"
// CHECK-NEXT: amdgpu.memory_counter_wait load(63)
// CHECK-NOT: store
