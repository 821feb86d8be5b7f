// RUN: rocdl-build step fast-math %s --chip gfx942 --set fast-math=contract | filecheck %s

gpu.module @kernels {
  gpu.func @main(%x: f32) kernel {
    // CHECK: arith.addf {{.*}} fastmath<contract>
    %a = arith.addf %x, %x : f32
    // CHECK: math.exp {{.*}} fastmath<nnan,contract>
    %b = math.exp %x fastmath<nnan> : f32
    // CHECK: llvm.fdiv {{.*}}fastmath{{.*}}<contract>
    %q = llvm.fdiv %x, %x : f32
    // CHECK-NOT: fastmath
    %c = arith.mulf %x, %x upward : f32
    %d = math.isnan %x : f32
    gpu.return
  }
}
