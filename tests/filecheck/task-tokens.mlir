// RUN: rocdl-build step task-tokens %s --chip gfx942 | filecheck %s

// CHECK: async.runtime.store %{{.*}} : <!llvm.ptr>
// CHECK-NEXT: %[[STREAM:\w+]] = async.runtime.load %{{.*}} : <!llvm.ptr>
// CHECK-NEXT: builtin.unrealized_conversion_cast %[[STREAM]] : !llvm.ptr to !gpu.async.token
func.func @through(%value: !async.value<!gpu.async.token>, %t: !gpu.async.token) -> !gpu.async.token {
  async.runtime.store %t, %value : !async.value<!gpu.async.token>
  %same = async.runtime.load %value : !async.value<!gpu.async.token>
  return %same : !gpu.async.token
}
