// RUN: rocdl-build step subgroup-indices %s --chip gfx942 | filecheck %s
// RUN: rocdl-build step subgroup-indices %s --chip gfx1100 | filecheck %s --check-prefix=WAVE32

gpu.module @kernels {
  // CHECK-LABEL: func.func @size
  // CHECK-NEXT: %[[SIZE:\w+]] = arith.constant 64 : index
  // CHECK-NEXT: return %[[SIZE]]
  // WAVE32-LABEL: func.func @size
  // WAVE32-NEXT: %[[SIZE:\w+]] = arith.constant 32 : index
  // WAVE32-NEXT: return %[[SIZE]]
  func.func @size() -> index {
    %size = gpu.subgroup_size : index
    return %size : index
  }

  // CHECK-LABEL: func.func @count
  // CHECK-NEXT: %[[X:\w+]] = gpu.block_dim x
  // CHECK-NEXT: %[[Y:\w+]] = gpu.block_dim y
  // CHECK-NEXT: %[[Z:\w+]] = gpu.block_dim z
  // CHECK-NEXT: %[[PLANE:\w+]] = arith.muli %[[X]], %[[Y]]
  // CHECK-NEXT: %[[THREADS:\w+]] = arith.muli %[[PLANE]], %[[Z]]
  // CHECK-NEXT: %[[SPARE:\w+]] = arith.constant 63 : index
  // CHECK-NEXT: %[[PADDED:\w+]] = arith.addi %[[THREADS]], %[[SPARE]]
  // CHECK-NEXT: %[[WAVE:\w+]] = arith.constant 64 : index
  // CHECK-NEXT: %[[COUNT:\w+]] = arith.divui %[[PADDED]], %[[WAVE]]
  // CHECK-NEXT: return %[[COUNT]]
  func.func @count() -> index {
    %count = gpu.num_subgroups : index
    return %count : index
  }

  // This block is one wave of 64, or two of 32.
  // CHECK-LABEL: func.func @id
  // CHECK-NEXT: %[[ID:\w+]] = arith.constant 0 : index
  // CHECK-NEXT: return %[[ID]]
  // WAVE32-LABEL: func.func @id
  // WAVE32-NOT: gpu.thread_id z
  // WAVE32: %[[Y:\w+]] = gpu.thread_id y
  // WAVE32-NEXT: %[[ROW:\w+]] = arith.addi %{{\w+}}, %[[Y]]
  // WAVE32-NEXT: %[[ROW_LENGTH:\w+]] = arith.constant 16 : index
  // WAVE32-NEXT: %[[ROW_START:\w+]] = arith.muli %[[ROW]], %[[ROW_LENGTH]]
  // WAVE32-NEXT: %[[X:\w+]] = gpu.thread_id x
  // WAVE32-NEXT: %[[THREAD:\w+]] = arith.addi %[[ROW_START]], %[[X]]
  // WAVE32-NEXT: %[[WAVE:\w+]] = arith.constant 32 : index
  // WAVE32-NEXT: %[[ID:\w+]] = arith.divui %[[THREAD]], %[[WAVE]]
  // WAVE32-NEXT: return %[[ID]]
  func.func @id() -> index attributes {gpu.known_block_size = array<i32: 16, 4, 1>} {
    %id = gpu.subgroup_id : index
    return %id : index
  }
}
