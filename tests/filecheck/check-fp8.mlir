// RUN: not rocdl-build step check-fp8 %s --chip gfx942 2>&1 | filecheck %s
// RUN: not rocdl-build step check-fp8 %s --chip gfx1100 2>&1 | filecheck %s --check-prefix=NO-FP8

gpu.module @kernels {
  func.func @convert(%m: memref<f8E5M2>, %own: f8E4M3FNUZ, %wide: vector<2xf32>) -> f32 {
    %only_moved = memref.load %m[] : memref<f8E5M2>
    %extended = arith.extf %own : f8E4M3FNUZ to f32
    %foreign = arith.truncf %wide : vector<2xf32> to vector<2xf8E4M3FN>
    return %extended : f32
  }
}

// CHECK: check-fp8.mlir:8:16: error: this chip cannot convert f8E4M3FN; it has f8E4M3FNUZ and f8E5M2FNUZ
// NO-FP8: check-fp8.mlir:7:17: error: this chip cannot convert f8E4M3FNUZ; it has no fp8{{.*}}; emulate-fp8 = true does it
