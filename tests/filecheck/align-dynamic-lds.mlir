// RUN: rocdl-build step align-dynamic-lds %s --chip gfx942 | filecheck %s

gpu.module @kernels {
  // CHECK: @dynamic() {addr_space = 3 : i32, alignment = 16 : i64}
  llvm.mlir.global internal @dynamic() {addr_space = 3 : i32} : !llvm.array<0 x i8>
  // CHECK: @static() {addr_space = 3 : i32}
  llvm.mlir.global internal @static() {addr_space = 3 : i32} : !llvm.array<3 x i8>
}
