// RUN: rocdl-build step free-temporaries %s --chip gfx942 --pipeline linalg | filecheck %s

// CHECK: %[[BUFFER:\w+]] = memref.alloc
// CHECK: memref.load
// CHECK-NEXT: memref.dealloc %[[BUFFER]]
// CHECK-NEXT: arith.negf
func.func @through_a_view(%i: index) -> f32 {
  %buffer = memref.alloc() : memref<4xf32>
  %view = memref.cast %buffer : memref<4xf32> to memref<?xf32>
  %x = memref.load %view[%i] : memref<?xf32>
  %y = arith.negf %x : f32
  return %y : f32
}
