// RUN: rocdl-build step bufferize-kernels %s --chip gfx942 | filecheck %s

// The old value is still read, so the insert needs a copy. Only an analysis that looks inside sees that.
// CHECK: gpu.module @kernels
// CHECK-NEXT: gpu.func @main
// CHECK-NEXT: %[[COPY:\w+]] = memref.alloc
// CHECK-NEXT: memref.copy %arg0, %[[COPY]]
// CHECK-NEXT: memref.store %arg1, %[[COPY]]
gpu.module @kernels {
  gpu.func @main(%data: memref<4xi32>, %x: i32, %i: index, %j: index) kernel {
    %old = bufferization.to_tensor %data restrict writable : memref<4xi32> to tensor<4xi32>
    %new = tensor.insert %x into %old[%i] : tensor<4xi32>
    %before = tensor.extract %old[%j] : tensor<4xi32>
    %after = tensor.extract %new[%j] : tensor<4xi32>
    gpu.printf "%d %d", %before, %after : i32, i32
    gpu.return
  }
}
