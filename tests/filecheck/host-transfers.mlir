// RUN: rocdl-build step host-transfers %s --chip gfx942 | filecheck %s

// CHECK-LABEL: func.func @plain
// CHECK-NEXT: gpu.memcpy
// CHECK-NEXT: gpu.memset
func.func @plain(%t: !gpu.async.token, %a: memref<4xf32>, %b: memref<4xf32>, %x: f32) {
  %0 = gpu.memcpy async [%t] %a, %b : memref<4xf32>, memref<4xf32>
  %1 = gpu.memset async [%0] %a, %x : memref<4xf32>, f32
  return
}

// CHECK-LABEL: func.func @strided
// CHECK: scf.for
// CHECK: llvm.call @mgpuMemset16
func.func @strided(%t: !gpu.async.token, %a: memref<4xf16, strided<[2]>>, %x: f16) {
  %0 = gpu.memset async [%t] %a, %x : memref<4xf16, strided<[2]>>, f16
  return
}

// CHECK-LABEL: func.func @bytes
// CHECK: memref.store
// CHECK: llvm.call @mgpuMemcpy
// CHECK-NEXT: llvm.call @mgpuStreamSynchronize
// CHECK-NEXT: memref.dealloc
// CHECK-NEXT: scf.while
func.func @bytes(%t: !gpu.async.token, %a: memref<4xi8>, %x: i8) {
  %0 = gpu.memset async [%t] %a, %x : memref<4xi8>, i8
  return
}
