// RUN: rocdl-build step handed-over-buffers %s --chip gfx942 --pipeline linalg | filecheck %s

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
