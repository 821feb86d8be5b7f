// RUN: rocdl-build step printf-arguments %s --chip gfx942 | filecheck %s

gpu.module @kernels {
  // CHECK: %[[SIGNED:\w+]] = arith.extsi %{{\w+}} : i8 to i64
  // CHECK-NEXT: %[[UNSIGNED:\w+]] = arith.extui %{{\w+}} : i8 to i64
  // CHECK-NEXT: %[[BOOL:\w+]] = arith.extui %{{\w+}} : i1 to i64
  // CHECK-NEXT: %[[DOUBLE:\w+]] = arith.extf %{{\w+}} : bf16 to f64
  // CHECK-NEXT: gpu.printf "%d %x %d %f", %[[SIGNED]], %[[UNSIGNED]], %[[BOOL]], %[[DOUBLE]]
  gpu.func @main(%byte: i8, %flag: i1, %x: bf16) kernel {
    gpu.printf "%d %x %d %f", %byte, %byte, %flag, %x : i8, i8, i1, bf16
    gpu.return
  }
}
