// RUN: rocdl-build step buffer-owners %s --chip gfx942 --pipeline linalg | filecheck %s

// CHECK-LABEL: func.func @same
// CHECK-SAME: bufferization.writable = false
// CHECK-SAME: bufferization.writable = true
// CHECK: bufferization.alloc_tensor() copy(
func.func @same(%x: tensor<4xf32>, %y: tensor<4xf32> {bufferization.writable = true}) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}

// CHECK-LABEL: func.func @buffers
// CHECK-NEXT: memref.alloc() : memref<1xf32>
// CHECK-NEXT: memref.alloc() {bufferization.manual_deallocation} : memref<2xf32>
func.func @buffers() {
  %forgotten = memref.alloc() : memref<1xf32>
  %given = memref.alloc() : memref<2xf32>
  call @keep(%given) : (memref<2xf32>) -> ()
  return
}
func.func private @keep(memref<2xf32>)
