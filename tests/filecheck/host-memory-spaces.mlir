// RUN: rocdl-build step host-memory-spaces %s --chip gfx942 | filecheck %s

// CHECK: func.func @free(%[[NAMED:\w+]]: memref<4xf32>, %[[NUMBERED:\w+]]: memref<4xf32, 1>)
// CHECK-NEXT: gpu.dealloc %[[NAMED]] : memref<4xf32>
// CHECK-NEXT: %[[PLAIN:\w+]] = memref.memory_space_cast %[[NUMBERED]]
// CHECK-NEXT: gpu.dealloc %[[PLAIN]] : memref<4xf32>
func.func @free(%named: memref<4xf32, #gpu.address_space<global>>, %numbered: memref<4xf32, 1>) {
  gpu.dealloc %named : memref<4xf32, #gpu.address_space<global>>
  gpu.dealloc %numbered : memref<4xf32, 1>
  return
}
