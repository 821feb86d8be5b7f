// RUN: rocdl-build step library-wave-size %s --chip gfx942 | filecheck %s --check-prefixes=CHECK,WAVE64
// RUN: rocdl-build step library-wave-size %s --chip gfx1100 | filecheck %s --check-prefixes=CHECK,WAVE32

// CHECK-LABEL: gpu.module @calls_ockl
// WAVE64: constant @__oclc_wavefrontsize_log2(6 : i32)
// WAVE32: constant @__oclc_wavefrontsize_log2(5 : i32)
gpu.module @calls_ockl {
  llvm.func @__ockl_wgred_add_i32(i32) -> i32
}

// CHECK-LABEL: gpu.module @only_math
// CHECK-NOT: __oclc_wavefrontsize_log2
gpu.module @only_math {
  llvm.func @__ocml_sin_f32(f32) -> f32
}
