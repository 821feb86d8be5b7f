// RUN: rocdl-build step buffer-layouts %s --chip gfx942 | filecheck %s

gpu.module @kernels {
  // CHECK: gpu.func @main({{.*}}strided<[2]>>) workgroup(%[[TILE:\w+]] : memref<19xi32, 3>)
  // CHECK-NEXT: memref.reinterpret_cast %[[TILE]] to offset: [0], sizes: [4, 4], strides: [5, 1]
  // CHECK-NEXT: %[[OWN:\w+]] = memref.alloca() : memref<4xi32>
  // CHECK-NEXT: memref.reinterpret_cast %[[OWN]] to offset: [3], sizes: [4], strides: [-1]
  gpu.func @main(%given: memref<4xi32, strided<[2]>>) workgroup(%tile: memref<4x4xi32, strided<[5, 1]>, 3>) kernel {
    %backwards = memref.alloca() : memref<4xi32, strided<[-1], offset: 3>>
    gpu.return
  }
}
