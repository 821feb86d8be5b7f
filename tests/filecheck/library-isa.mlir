// RUN: rocdl-build step library-isa %s --chip gfx90a | filecheck %s
// RUN: rocdl-build step library-isa %s --chip gfx1100 | filecheck %s --check-prefix=RDNA

// CHECK-LABEL: gpu.module @calls_out
// CHECK: llvm.mlir.global linkonce_odr protected local_unnamed_addr constant @__oclc_ISA_version(9010 : i32)
// CHECK-SAME: addr_space = 4
// RDNA-LABEL: gpu.module @calls_out
// RDNA: @__oclc_ISA_version(11000 : i32)
gpu.module @calls_out {
  llvm.func @__ocml_sin_f32(f32) -> f32
}

// CHECK-LABEL: gpu.module @self_contained
// CHECK-NOT: __oclc_ISA_version
gpu.module @self_contained {
  llvm.func @nothing() {
    llvm.return
  }
}

// CHECK-LABEL: gpu.module @own_version
// CHECK: @__oclc_ISA_version(1234 : i32)
// CHECK-NOT: __oclc_ISA_version
gpu.module @own_version {
  llvm.mlir.global constant @__oclc_ISA_version(1234 : i32) : i32
  llvm.func @__ocml_sin_f32(f32) -> f32
}
