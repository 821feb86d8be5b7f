// RUN: rocdl-build step launch-on-stream %s --chip gfx942 | filecheck %s

// CHECK: %[[TOKEN:\w+]] = builtin.unrealized_conversion_cast %{{.*}} : !llvm.ptr to !gpu.async.token
// CHECK-NEXT: gpu.launch async [%[[TOKEN]]] blocks
// CHECK-NEXT: gpu.barrier
func.func @queued(%stream: !llvm.ptr, %n: index) {
  gpu.launch <%stream : !llvm.ptr> blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n) threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) {
    gpu.barrier
    gpu.terminator
  }
  return
}
