// RUN: rocdl-build compile %s --chip gfx942 --set pack-sub-byte=true -o out && filecheck %s < out/shared-bytes/gfx942/02-device.mlir

// The step finds its ops by the locations that packed-storage gives them, so this runs the whole pipeline.
gpu.module @kernels {
  // CHECK: llvm.load %{{\w+}} atomic syncscope("wavefront") monotonic
  // CHECK: llvm.atomicrmw _and %{{\w+}}, %{{\w+}} monotonic {{.*}}partial_store
  // CHECK: llvm.atomicrmw _or %{{\w+}}, %{{\w+}} monotonic {{.*}}partial_store
  gpu.func @main(%from: memref<8xi4>, %to: memref<8xi4>) kernel {
    %t = gpu.thread_id x
    %x = memref.load %from[%t] : memref<8xi4>
    memref.store %x, %to[%t] : memref<8xi4>
    gpu.return
  }
}
