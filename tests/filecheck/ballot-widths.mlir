// RUN: rocdl-build step ballot-widths %s --chip gfx1100 | filecheck %s
// RUN: not rocdl-build step ballot-widths %s --chip gfx942 2>&1 | filecheck %s --check-prefix=WAVE64

gpu.module @kernels {
  func.func @vote(%c: i1) -> (i64, i48) {
    %register = gpu.ballot %c : i64
    %odd = gpu.ballot %c : i48
    return %register, %odd : i64, i48
  }
}

// CHECK: gpu.ballot %{{.*}} : i64
// CHECK-NEXT: %[[WAVE:.*]] = gpu.ballot %{{.*}} : i32
// CHECK-NEXT: arith.extui %[[WAVE]] : i32 to i48
// WAVE64: ballot-widths.mlir:7:12: error: gpu.ballot gives 48 bits, and a wave has 64 lanes
