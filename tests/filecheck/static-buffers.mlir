// RUN: rocdl-build step static-buffers %s --chip gfx942 | filecheck %s

// CHECK-LABEL: gpu.module @kernels
// CHECK-NEXT: memref.global "private" @__workgroup_2 : memref<2xvector<6xf32>, 3> = uninitialized {{.*}}alignment{{ = |\(}}32
// CHECK-NEXT: memref.global "private" @__workgroup_1 : memref<8xi8, 3> = uninitialized {{.*}}alignment{{ = |\(}}64
// CHECK-NEXT: memref.global "private" @__workgroup_0 : memref<8xf32, #gpu.address_space<workgroup>> = uninitialized
// CHECK-SAME: alignment{{ = |\(}}16
gpu.module @kernels {
  // CHECK-LABEL: func.func @shared
  // CHECK-NEXT: %[[BUFFER:\w+]] = memref.get_global @__workgroup_0
  // CHECK-NEXT: memref.get_global @__workgroup_1
  // CHECK-NEXT: memref.get_global @__workgroup_2
  // CHECK-NEXT: memref.store %{{\w+}}, %[[BUFFER]][
  // CHECK-NEXT: return
  func.func @shared(%x: f32, %i: index) {
    %plain = memref.alloc() : memref<8xf32, #gpu.address_space<workgroup>>
    %aligned = memref.alloca() {alignment = 64 : i64} : memref<8xi8, 3>
    %vectors = memref.alloc() : memref<2xvector<6xf32>, 3>
    memref.store %x, %plain[%i] : memref<8xf32, #gpu.address_space<workgroup>>
    memref.dealloc %plain : memref<8xf32, #gpu.address_space<workgroup>>
    return
  }

  // Buffers of a static size leave the loop, and the dynamic one stays.
  // CHECK-LABEL: func.func @in_a_loop
  // CHECK-NEXT: memref.alloca() : memref<2xi32>
  // CHECK-NEXT: %[[BUFFER:\w+]] = memref.alloca() : memref<4xf32>
  // CHECK-NEXT: scf.for %[[I:\w+]] =
  // CHECK-NEXT: memref.alloca(%[[I]]) : memref<?xi8>
  // CHECK-NEXT: memref.store %{{\w+}}, %[[BUFFER]][%[[I]]]
  // CHECK-NOT: memref.dealloc
  func.func @in_a_loop(%x: f32, %start: index, %stop: index, %step: index) {
    scf.for %i = %start to %stop step %step {
      %heap = memref.alloc() : memref<4xf32>
      %stack = memref.alloca() : memref<2xi32>
      %dynamic = memref.alloca(%i) : memref<?xi8>
      memref.store %x, %heap[%i] : memref<4xf32>
      memref.dealloc %heap : memref<4xf32>
    }
    return
  }
}

// CHECK-LABEL: func.func @host
// CHECK-NEXT: %[[BUFFER:\w+]] = memref.alloc() : memref<4xf32>
// CHECK-NEXT: memref.dealloc %[[BUFFER]]
func.func @host() {
  %heap = memref.alloc() : memref<4xf32>
  memref.dealloc %heap : memref<4xf32>
  return
}
