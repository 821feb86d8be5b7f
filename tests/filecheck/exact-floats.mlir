// RUN: rocdl-build step exact-floats %s --chip gfx942 | filecheck %s

gpu.module @kernels {
  // CHECK-LABEL: func.func @nearest
  // CHECK-NEXT: arith.truncf %{{\w+}} : f32 to f16
  func.func @nearest(%x: f32) -> f16 {
    %r = arith.truncf %x to_nearest_even : f32 to f16
    return %r : f16
  }

  // CHECK-LABEL: func.func @directed
  // CHECK-NOT: arith.truncf
  // CHECK: %[[HALF:\w+]] = arith.bitcast %{{\w+}} : i16 to f16
  // CHECK-NEXT: return %[[HALF]]
  func.func @directed(%x: f32) -> f16 {
    %r = arith.truncf %x toward_zero : f32 to f16
    return %r : f16
  }

  // The conversions of fp8 stay for the chip.
  // CHECK-LABEL: func.func @fp8
  // CHECK: arith.extf %{{\w+}} : f8E5M2 to f32
  // CHECK: %[[SUM:\w+]] = arith.addf %{{\w+}}, %{{\w+}} : f32
  // CHECK-NEXT: arith.truncf %[[SUM]] : f32 to f8E5M2
  func.func @fp8(%x: f8E5M2) -> f8E5M2 {
    %r = arith.addf %x, %x : f8E5M2
    return %r : f8E5M2
  }

  // CHECK-LABEL: func.func @f6
  // CHECK-NEXT: arith.bitcast %{{\w+}} : f6E2M3FN to i6
  // CHECK-NOT: arith.extf
  func.func @f6(%x: f6E2M3FN) -> f32 {
    %r = arith.extf %x : f6E2M3FN to f32
    return %r : f32
  }
}
