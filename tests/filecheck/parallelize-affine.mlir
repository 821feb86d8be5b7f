// RUN: rocdl-build step parallelize-affine %s --chip gfx942 --pipeline linalg | filecheck %s

// CHECK-LABEL: func.func @apart
// CHECK: affine.parallel
func.func @apart(%from: memref<8xf32>, %to: memref<8xf32>) {
  affine.for %i = 0 to 8 {
    %x = affine.load %from[%i] : memref<8xf32>
    affine.store %x, %to[%i] : memref<8xf32>
  }
  return
}

// CHECK-LABEL: func.func @view
// CHECK: affine.for
// CHECK-NEXT: affine.load
func.func @view(%from: memref<9xf32>) {
  %to = memref.subview %from[1] [8] [1] : memref<9xf32> to memref<8xf32, strided<[1], offset: 1>>
  affine.for %i = 0 to 8 {
    %x = affine.load %from[%i] : memref<9xf32>
    affine.store %x, %to[%i] : memref<8xf32, strided<[1], offset: 1>>
  }
  return
}

// CHECK-LABEL: func.func @vectors
// CHECK: affine.for
func.func @vectors(%to: memref<9xf32>, %pair: vector<2xf32>) {
  affine.for %i = 0 to 8 {
    affine.vector_store %pair, %to[%i] : memref<9xf32>, vector<2xf32>
  }
  return
}
