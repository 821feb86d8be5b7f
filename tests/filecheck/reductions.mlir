// RUN: rocdl-build step reductions %s --chip gfx1100 | filecheck %s
// RUN: rocdl-build step reductions %s --chip gfx942 | filecheck %s --check-prefix=WAVE64

// A block of 128 threads has four waves of 32 or two of 64.
// CHECK: memref.global "private" @[[TOTALS:\w+]] : memref<4xi32, #gpu.address_space<workgroup>>
// WAVE64: memref.global "private" @{{\w+}} : memref<2xi32, #gpu.address_space<workgroup>>
gpu.module @kernels {
  // The barrier leaves the branch, and the threads that skip the branch give the identity.
  // CHECK: gpu.func @some_threads(%[[X:\w+]]: i32, %[[OUT:\w+]]: memref<i32>)
  // CHECK: %[[LOW:\w+]] = arith.cmpi ult
  // CHECK: %[[TAKES_PART:\w+]] = arith.select %[[LOW]],
  // CHECK-NEXT: %[[LEAST:\S+]] = arith.constant -2147483648 : i32
  // CHECK-NEXT: %[[ITEM:\w+]] = arith.select %[[TAKES_PART]], %[[X]], %[[LEAST]]
  // CHECK-NEXT: rocdl.update.dpp %[[ITEM]], %[[ITEM]] with 177, 15, 15, true
  // CHECK: rocdl.permlanex16
  // CHECK: %[[BUFFER:\w+]] = memref.get_global @[[TOTALS]]
  // CHECK: memref.store %{{\w+}}, %[[BUFFER]]
  // CHECK-NEXT: gpu.barrier
  // CHECK-NOT: gpu.barrier
  // CHECK: scf.if %[[LOW]] {
  // CHECK: memref.store %{{\w+}}, %[[OUT]][]
  // WAVE64: rocdl.update.dpp {{.*}} with 322, 15, 15, true
  // WAVE64: rocdl.update.dpp {{.*}} with 323, 15, 15, true
  // WAVE64: %[[LAST:\w+]] = arith.constant 63 : i32
  // WAVE64-NEXT: rocdl.readlane %{{\w+}}, %[[LAST]]
  gpu.func @some_threads(%x: i32, %out: memref<i32>) kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
    %thread = gpu.thread_id x
    %limit = arith.constant 40 : index
    %low = arith.cmpi ult, %thread, %limit : index
    scf.if %low {
      %r = gpu.all_reduce maxsi %x {} : (i32) -> i32
      memref.store %r, %out[] : memref<i32>
    }
    gpu.return
  }

  // With all lanes known to take part, a butterfly is enough.
  // CHECK-LABEL: func.func @cluster
  // CHECK-SAME: (%[[X:\w+]]: i32)
  // CHECK-NEXT: %[[OTHER:\w+]] = rocdl.update.dpp %[[X]], %[[X]] with 78, 15, 15, true
  // CHECK-NEXT: %[[TOTAL:\w+]] = arith.addi %[[OTHER]], %[[X]]
  // CHECK-NEXT: return %[[TOTAL]]
  func.func @cluster(%x: i32) -> i32 attributes {gpu.known_block_size = array<i32: 64, 1, 1>} {
    %r = gpu.subgroup_reduce add %x uniform cluster(size = 2, stride = 2) : (i32) -> i32
    return %r : i32
  }

  // Otherwise the ballot chooses between a tree, in which a missing lane gives the identity, and a lane loop.
  // WAVE64-LABEL: func.func @unknown_lanes
  // WAVE64-SAME: (%[[X:\w+]]: i32)
  // WAVE64: %[[ACTIVE:\w+]] = rocdl.ballot %{{\w+}} : i64
  // WAVE64: %[[TOTAL:\w+]] = scf.if
  // WAVE64: %[[ONE:\w+]] = arith.constant 1 : i32
  // WAVE64-NEXT: rocdl.update.dpp %[[ONE]], %[[X]] with 257, 15, 15, false
  // WAVE64: } else {
  // WAVE64: scf.while (%{{\w+}} = %[[ACTIVE]],
  // WAVE64: rocdl.readlane %[[X]],
  // WAVE64: return %[[TOTAL]]
  func.func @unknown_lanes(%x: i32) -> i32 {
    %r = gpu.subgroup_reduce mul %x : (i32) -> i32
    return %r : i32
  }
}
