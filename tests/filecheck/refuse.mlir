// RUN: not rocdl-build step refuse-print %s --chip gfx942 2>&1 | filecheck %s
// RUN: not rocdl-build step refuse-mfma %s --chip gfx1100 2>&1 | filecheck %s --check-prefix=GLOB

func.func @host_may_print(%x: f32) {
  vector.print %x : f32
  return
}

gpu.module @kernels {
  func.func @device(%x: f32, %sum: vector<4xf32>) {
    vector.print %x : f32
    %r = amdgpu.mfma 16x16x4 %x * %x + %sum blgp = none : f32, f32, vector<4xf32>
    return
  }
}

// CHECK: refuse.mlir:11:5: error: vector.print works only on the host; use gpu.printf
// GLOB: refuse.mlir:12:10: error: amdgpu.mfma needs the matrix cores of a CDNA chip
