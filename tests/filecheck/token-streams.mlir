// RUN: rocdl-build step token-streams %s --chip gfx942 | filecheck %s

// The stream of a token that leaves the loop is made once, before it.
// CHECK-LABEL: func.func @loop
// CHECK: %[[STREAM:\w+]] = llvm.call @mgpuStreamCreate
// CHECK-NEXT: scf.for
// CHECK: %[[EVENT:\w+]] = llvm.call @mgpuEventCreate
// CHECK-NEXT: llvm.call @mgpuEventRecord(%[[EVENT]],
// CHECK-NEXT: llvm.call @mgpuStreamWaitEvent(%[[STREAM]], %[[EVENT]])
// CHECK-NEXT: llvm.call @mgpuEventDestroy(%[[EVENT]])
// CHECK: scf.yield
// CHECK: llvm.call @mgpuStreamSynchronize
// CHECK-NEXT: llvm.call @mgpuStreamDestroy(%[[STREAM]])
func.func @loop(%first: !gpu.async.token, %n: index) {
  %last = scf.for %i = %n to %n step %n iter_args(%t = %first) -> !gpu.async.token {
    %next = gpu.wait async [%t]
    scf.yield %next : !gpu.async.token
  }
  gpu.wait [%last]
  return
}

// CHECK-LABEL: func.func @for_outside
// CHECK-NEXT: llvm.call @mgpuStreamCreate
// CHECK-NEXT: unrealized_conversion_cast
// CHECK-NEXT: return
func.func @for_outside() -> !gpu.async.token {
  %t = gpu.wait async
  return %t : !gpu.async.token
}
