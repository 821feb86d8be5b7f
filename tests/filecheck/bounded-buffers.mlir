// RUN: rocdl-build step bounded-buffers %s --chip gfx942 --pipeline linalg | filecheck %s

func.func @f(%n: index) {
  %eight = arith.constant 8 : index
  scf.forall (%i) in (%n) {
    %short = arith.minsi %i, %eight : index
    // CHECK: %[[FLAT:\w+]] = memref.alloc() : memref<24xf32>
    // CHECK-NEXT: memref.reinterpret_cast %[[FLAT]] {{.*}} to memref<3x?xf32>
    %tile = memref.alloc(%short) : memref<3x?xf32>
    // CHECK: memref.alloc(%arg0)
    %unbounded = memref.alloc(%n) : memref<?xf32>
  }
  return
}
