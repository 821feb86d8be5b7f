// RUN: rocdl-build step dynamic-lds-size %s --chip gfx942 | filecheck %s

gpu.module @kernels {
  // CHECK-LABEL: func.func @size
  // CHECK: llvm.amdgcn.dispatch.ptr
  // CHECK: %[[SIZE:\w+]] = arith.subi
  // CHECK: %[[SIZED:\w+]] = memref.view %{{.*}}[%[[SIZE]]]
  // CHECK-NEXT: memref.dim %[[SIZED]]
  func.func @size(%axis: index) -> index {
    %bytes = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
    %size = memref.dim %bytes, %axis : memref<?xi8, #gpu.address_space<workgroup>>
    return %size : index
  }

  // CHECK-LABEL: func.func @only_loads
  // CHECK-NOT: dispatch
  func.func @only_loads(%at: index) -> i8 {
    %bytes = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
    %x = memref.load %bytes[%at] : memref<?xi8, #gpu.address_space<workgroup>>
    return %x : i8
  }
}
