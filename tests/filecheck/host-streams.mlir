// RUN: rocdl-build step host-streams %s --chip gfx942 | filecheck %s

// CHECK-LABEL: func.func @synchronous
// CHECK-SAME: (%[[HOST:\w+]]: memref<?xf32>, %[[SIZE:\w+]]: index)
// CHECK-NEXT: %[[STREAM:\w+]] = gpu.wait async
// CHECK-NEXT: %[[DEVICE:\w+]], %[[DONE:\w+]] = gpu.alloc async [%[[STREAM]]] (%[[SIZE]]) : memref<?xf32>
// CHECK-NEXT: gpu.wait [%[[DONE]]]
// CHECK-NEXT: %[[STREAM:\w+]] = gpu.wait async
// CHECK-NEXT: %[[DONE:\w+]] = gpu.memcpy async [%[[STREAM]]] %[[DEVICE]], %[[HOST]]
// CHECK-NEXT: gpu.wait [%[[DONE]]]
// CHECK-NEXT: return
func.func @synchronous(%host: memref<?xf32>, %size: index) {
  %device = gpu.alloc(%size) : memref<?xf32>
  gpu.memcpy %device, %host : memref<?xf32>, memref<?xf32>
  return
}

// CHECK-LABEL: func.func @two_streams
// CHECK-SAME: (%[[DEVICE:\w+]]: memref<4xf32>, %[[A:\w+]]: !gpu.async.token, %[[B:\w+]]: !gpu.async.token)
// CHECK-NEXT: %[[JOINED:\w+]] = gpu.wait async [%[[A]], %[[B]]]
// CHECK-NEXT: %[[DONE:\w+]] = gpu.dealloc async [%[[JOINED]]] %[[DEVICE]]
// CHECK-NEXT: return %[[DONE]]
func.func @two_streams(%device: memref<4xf32>, %a: !gpu.async.token, %b: !gpu.async.token) -> !gpu.async.token {
  %done = gpu.dealloc async [%a, %b] %device : memref<4xf32>
  return %done : !gpu.async.token
}

// CHECK-LABEL: func.func @left_alone
// CHECK-NOT: gpu.wait
func.func @left_alone(%stream: !gpu.async.token) {
  %shared = gpu.alloc host_shared () : memref<4xf32>
  %done = gpu.dealloc async [%stream] %shared : memref<4xf32>
  return
}
