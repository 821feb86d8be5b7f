// RUN: rocdl-build step reductions %s --chip gfx1100 | filecheck %s
// RUN: rocdl-build step reductions %s --chip gfx942 | filecheck %s --check-prefix=WAVE64

// A block of 128 threads has four waves of 32 or two of 64, each with a total and a flag.
// CHECK: memref.global "private" @[[FILLED:\w+]] : memref<4xi1, #gpu.address_space<workgroup>>
// CHECK-NEXT: memref.global "private" @[[TOTALS:\w+]] : memref<4xi32, #gpu.address_space<workgroup>>
// WAVE64: memref.global "private" @{{\w+}} : memref<2xi1, #gpu.address_space<workgroup>>
// WAVE64-NEXT: memref.global "private" @{{\w+}} : memref<2xi32, #gpu.address_space<workgroup>>
gpu.module @kernels {
  // The barriers leave the branch, so that every thread reaches them.
  // CHECK: gpu.func @some_threads(%[[X:\w+]]: i32, %[[OUT:\w+]]: memref<i32>)
  // CHECK: %[[LOW:\w+]] = arith.cmpi ult
  // CHECK: %[[TAKES_PART:\w+]] = arith.select %[[LOW]],
  // CHECK-NEXT: %[[TOTALS_BUFFER:\w+]] = memref.get_global @[[TOTALS]]
  // CHECK: %[[SLOT:\w+]] = arith.divui
  // CHECK: %[[FILLED_BUFFER:\w+]] = memref.get_global @[[FILLED]]
  // CHECK-NEXT: %[[LANES:\w+]] = rocdl.ballot %[[TAKES_PART]] : i32
  // CHECK: %[[ANYONE:\w+]] = arith.cmpi ne, %[[LANES]],
  // CHECK-NEXT: memref.store %[[ANYONE]], %[[FILLED_BUFFER]][%[[SLOT]]]
  // CHECK-NEXT: scf.if %[[TAKES_PART]] {
  // CHECK: %[[WAVE_TOTAL:\w+]] = rocdl.readfirstlane
  // CHECK-NEXT: memref.store %[[WAVE_TOTAL]], %[[TOTALS_BUFFER]][%[[SLOT]]]
  // CHECK-NEXT: } else {
  // CHECK-NEXT: }
  // CHECK-NEXT: gpu.barrier
  // CHECK: %[[FOLDED:\w+]]:2 = scf.for %[[WAVE:\w+]] =
  // CHECK-NEXT: %[[IS_FILLED:\w+]] = memref.load %[[FILLED_BUFFER]][%[[WAVE]]]
  // CHECK-NEXT: scf.if %[[IS_FILLED]]
  // CHECK-NEXT: %[[ITEM:\w+]] = memref.load %[[TOTALS_BUFFER]][%[[WAVE]]]
  // CHECK: arith.maxsi %{{\w+}}, %[[ITEM]]
  // CHECK: gpu.barrier
  // CHECK-NEXT: scf.if %[[LOW]] {
  // CHECK: memref.store %[[FOLDED]]#0, %[[OUT]][]
  // CHECK-NOT: gpu.all_reduce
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
  // CHECK-NEXT: %[[DISTANCE:\w+]] = arith.constant 2 : i32
  // CHECK-NEXT: %[[WIDTH:\w+]] = arith.constant 32 : i32
  // CHECK-NEXT: %[[OTHER:\w+]], %{{\w+}} = gpu.shuffle xor %[[X]], %[[DISTANCE]], %[[WIDTH]]
  // CHECK-NEXT: %[[PAIR:\w+]] = arith.addi %[[X]], %[[OTHER]]
  // CHECK-NEXT: %[[DISTANCE:\w+]] = arith.constant 4 : i32
  // CHECK-NEXT: %[[WIDTH:\w+]] = arith.constant 32 : i32
  // CHECK-NEXT: %[[OTHER:\w+]], %{{\w+}} = gpu.shuffle xor %[[PAIR]], %[[DISTANCE]], %[[WIDTH]]
  // CHECK-NEXT: %[[TOTAL:\w+]] = arith.addi %[[PAIR]], %[[OTHER]]
  // CHECK-NEXT: return %[[TOTAL]]
  func.func @cluster(%x: i32) -> i32 attributes {gpu.known_block_size = array<i32: 64, 1, 1>} {
    %r = gpu.subgroup_reduce add %x uniform cluster(size = 4, stride = 2) : (i32) -> i32
    return %r : i32
  }

  // Otherwise the ballot chooses between the butterfly and a walk over the active lanes.
  // WAVE64-LABEL: func.func @unknown_lanes
  // WAVE64-SAME: (%[[X:\w+]]: i32)
  // WAVE64: %[[ACTIVE:\w+]] = rocdl.ballot %{{\w+}} : i64
  // WAVE64-NEXT: %[[ALL:\S+]] = arith.constant -1 : i64
  // WAVE64-NEXT: %[[FULL:\w+]] = arith.cmpi eq, %[[ACTIVE]], %[[ALL]]
  // WAVE64-NEXT: %[[TOTAL:\w+]] = scf.if %[[FULL]]
  // WAVE64: arith.constant 16 : i32
  // WAVE64: %[[HALF:\w+]] = arith.muli
  // WAVE64-NEXT: %[[LANE:\w+]] = arith.constant 0 : i32
  // WAVE64-NEXT: %[[LOWER:\w+]] = rocdl.readlane %[[HALF]], %[[LANE]]
  // WAVE64-NEXT: %[[LANE:\w+]] = arith.constant 32 : i32
  // WAVE64-NEXT: %[[UPPER:\w+]] = rocdl.readlane %[[HALF]], %[[LANE]]
  // WAVE64-NEXT: arith.muli %[[LOWER]], %[[UPPER]]
  // WAVE64: } else {
  // WAVE64: scf.while (%{{\w+}} = %[[ACTIVE]], %{{\w+}} = %[[X]],
  // WAVE64: %[[ITEM:\w+]] = rocdl.readlane %[[X]],
  // WAVE64: arith.muli %{{\w+}}, %[[ITEM]]
  // WAVE64: return %[[TOTAL]]
  func.func @unknown_lanes(%x: i32) -> i32 {
    %r = gpu.subgroup_reduce mul %x : (i32) -> i32
    return %r : i32
  }
}
