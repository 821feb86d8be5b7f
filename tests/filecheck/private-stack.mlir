// RUN: rocdl-build step private-stack %s --chip gfx942 | filecheck %s

gpu.module @kernels {
  // CHECK-LABEL: llvm.func @generic
  // CHECK-SAME: (%[[COUNT:\w+]]: i64, %[[X:\w+]]: f32)
  // CHECK-NEXT: %[[SLOT:\w+]] = llvm.alloca %[[COUNT]] x f32 {alignment = 32 : i64} : (i64) -> !llvm.ptr<5>
  // CHECK-NEXT: %[[POINTER:\w+]] = llvm.addrspacecast %[[SLOT]] : !llvm.ptr<5> to !llvm.ptr
  // CHECK-NEXT: llvm.store %[[X]], %[[POINTER]] : f32, !llvm.ptr
  llvm.func @generic(%count: i64, %x: f32) {
    %slot = llvm.alloca %count x f32 {alignment = 32 : i64} : (i64) -> !llvm.ptr
    llvm.store %x, %slot : f32, !llvm.ptr
    llvm.return
  }

  // CHECK-LABEL: llvm.func @already_private
  // CHECK-NEXT: llvm.alloca {{.*}} -> !llvm.ptr<5>
  // CHECK-NOT: llvm.addrspacecast
  llvm.func @already_private(%count: i64) {
    %slot = llvm.alloca %count x f32 : (i64) -> !llvm.ptr<5>
    llvm.return
  }
}

// CHECK-LABEL: llvm.func @host
// CHECK-NOT: !llvm.ptr<5>
llvm.func @host(%count: i64) {
  %slot = llvm.alloca %count x f32 : (i64) -> !llvm.ptr
  llvm.return
}
