// RUN: rocdl-build step place-buffers %s --chip gfx942 --pipeline linalg | filecheck %s

// CHECK: gpu.alloc {{.*}} memref<1xf32>
// CHECK: memref.alloc() : memref<2xf32>
// CHECK: gpu.host_register
// CHECK: gpu.launch
// CHECK: gpu.dealloc
// CHECK: gpu.host_unregister
// CHECK-NEXT: memref.dealloc
func.func @both(%i: index) -> f32 {
  %c1 = arith.constant 1 : index
  %for_the_device = memref.alloc() : memref<1xf32>
  %for_both = memref.alloc() : memref<2xf32>
  gpu.launch blocks(%a, %b, %c) in (%d = %c1, %e = %c1, %f = %c1) threads(%t, %u, %v) in (%x = %c1, %y = %c1, %z = %c1) {
    %moved = memref.load %for_the_device[%t] : memref<1xf32>
    memref.store %moved, %for_both[%t] : memref<2xf32>
    gpu.terminator
  }
  %result = memref.load %for_both[%i] : memref<2xf32>
  memref.dealloc %for_the_device : memref<1xf32>
  memref.dealloc %for_both : memref<2xf32>
  return %result : f32
}
