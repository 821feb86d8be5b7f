// RUN: rocdl-build step launch-captures %s --chip gfx942 | filecheck %s

// CHECK-LABEL: func.func @captures
// CHECK-NEXT: memref.cast
// CHECK-NEXT: gpu.launch
// CHECK-NEXT: memref.alloc() : memref<4xf32, 3>
// CHECK-NEXT: memref.copy
// CHECK-NOT: memref.dealloc
func.func @captures(%any: memref<*xf32>, %n: index) {
  %tile = memref.alloc() : memref<4xf32, 3>
  gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n) threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) {
    %ranked = memref.cast %any : memref<*xf32> to memref<4xf32>
    memref.copy %ranked, %tile : memref<4xf32> to memref<4xf32, 3>
    gpu.terminator
  }
  memref.dealloc %tile : memref<4xf32, 3>
  return
}
