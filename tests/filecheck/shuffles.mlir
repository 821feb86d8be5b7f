// RUN: rocdl-build step shuffles %s --chip gfx942 | filecheck %s
// RUN: rocdl-build step shuffles %s --chip gfx1100 --set wave-size=64 | filecheck %s --check-prefix=RDNA

gpu.module @kernels {
  // CHECK-LABEL: func.func @xor_within_half
  // CHECK-SAME: (%[[X:\w+]]: f32)
  // CHECK: %[[BITS:\w+]] = arith.bitcast %[[X]] : f32 to i32
  // CHECK-NEXT: %[[MOVED:\w+]] = amdgpu.swizzle_bitmode %[[BITS]] 31 0 16 : i32
  // CHECK-NEXT: %[[RESULT:\w+]] = arith.bitcast %[[MOVED]] : i32 to f32
  // CHECK-NEXT: %[[VALID:\w+]] = arith.constant true
  // CHECK-NEXT: return %[[RESULT]], %[[VALID]]
  func.func @xor_within_half(%x: f32) -> (f32, i1) {
    %offset = arith.constant 16 : i32
    %width = arith.constant 64 : i32
    %r, %valid = gpu.shuffle xor %x, %offset, %width : f32
    return %r, %valid : f32, i1
  }

  // CHECK-LABEL: func.func @xor_across_halves
  // CHECK-SAME: (%[[X:\w+]]: i32)
  // CHECK-NEXT: %[[OFFSET:\w+]] = arith.constant 32 : i32
  // CHECK: arith.xori %{{\w+}}, %[[OFFSET]]
  // CHECK: rocdl.ds_bpermute %{{\w+}}, %[[X]]
  // RDNA-LABEL: func.func @xor_across_halves
  // RDNA-SAME: (%[[X:\w+]]: i32)
  // RDNA: %[[MOVED:\w+]] = llvm.call_intrinsic "llvm.amdgcn.permlane64"(%[[X]])
  // RDNA: return %[[MOVED]]
  func.func @xor_across_halves(%x: i32) -> i32 {
    %offset = arith.constant 32 : i32
    %width = arith.constant 64 : i32
    %r, %valid = gpu.shuffle xor %x, %offset, %width : i32
    return %r : i32
  }

  // CHECK-LABEL: func.func @any_width
  // CHECK-SAME: (%[[X:\w+]]: i32, %[[OFFSET:\w+]]: i32, %[[WIDTH:\w+]]: i32)
  // CHECK-NEXT: %[[ID:\w+]] = gpu.lane_id
  // CHECK-NEXT: %[[LANE:\w+]] = arith.index_castui %[[ID]] : index to i32
  // CHECK: %[[IN_GROUP:\w+]] = arith.select
  // CHECK-NEXT: %[[WANTED:\w+]] = arith.subi %[[IN_GROUP]], %[[OFFSET]]
  // CHECK: %[[EXISTS:\w+]] = arith.cmpi ult, %[[WANTED]],
  // CHECK: %[[READ:\w+]] = arith.select %[[EXISTS]], %{{\w+}}, %[[LANE]]
  // CHECK-NEXT: %[[TWO:\w+]] = arith.constant 2 : i32
  // CHECK-NEXT: %[[ADDRESS:\w+]] = arith.shli %[[READ]], %[[TWO]]
  // CHECK-NEXT: %[[MOVED:\w+]] = rocdl.ds_bpermute %[[ADDRESS]], %[[X]]
  // CHECK-NEXT: %[[BELOW:\w+]] = arith.cmpi ult, %[[LANE]], %[[WIDTH]]
  // CHECK-NEXT: %[[VALID:\w+]] = arith.andi %[[EXISTS]], %[[BELOW]]
  // CHECK-NEXT: return %[[MOVED]], %[[VALID]]

  // Where ds_bpermute cannot cross the halves, each active lane is read in turn.
  // RDNA-LABEL: func.func @any_width
  // RDNA-SAME: (%[[X:\w+]]: i32,
  // RDNA: arith.minui
  // RDNA: %[[READ:\w+]] = arith.select
  // RDNA: %[[ACTIVE:\w+]] = rocdl.ballot %{{\w+}} : i64
  // RDNA-NEXT: scf.while (%{{\w+}} = %[[ACTIVE]], %{{\w+}} = %[[X]])
  // RDNA: %[[LOWEST:\w+]] = math.cttz
  // RDNA-NEXT: %[[LANE:\w+]] = arith.trunci %[[LOWEST]] : i64 to i32
  // RDNA: %[[WANTED:\w+]] = arith.cmpi eq, %[[LANE]], %[[READ]]
  // RDNA-NEXT: %[[OFFER:\w+]] = rocdl.readlane %[[X]], %[[LANE]]
  // RDNA-NEXT: arith.select %[[WANTED]], %[[OFFER]],
  // RDNA-NOT: rocdl.ds_bpermute
  func.func @any_width(%x: i32, %offset: i32, %width: i32) -> (i32, i1) {
    %r, %valid = gpu.shuffle up %x, %offset, %width : i32
    return %r, %valid : i32, i1
  }

  // Groups of 8 lie within a half, so ds_bpermute serves here too.
  // RDNA-LABEL: func.func @rotate
  // RDNA-SAME: (%[[X:\w+]]: i32)
  // RDNA: %[[OFFSET:\w+]] = arith.constant 3 : i32
  // RDNA-NEXT: %[[AHEAD:\w+]] = arith.addi %[[LANE:\w+]], %[[OFFSET]]
  // RDNA-NEXT: %[[WIDTH:\w+]] = arith.constant 8 : i32
  // RDNA-NEXT: %[[WITHIN:\w+]] = arith.remui %[[AHEAD]], %[[WIDTH]]
  // RDNA: %[[START:\w+]] = arith.subi %[[LANE]],
  // RDNA-NEXT: %[[ORIGIN:\w+]] = arith.addi %[[START]], %[[WITHIN]]
  // RDNA: %[[ADDRESS:\w+]] = arith.shli %[[ORIGIN]],
  // RDNA-NEXT: rocdl.ds_bpermute %[[ADDRESS]], %[[X]]
  // RDNA-NOT: gpu.rotate
  func.func @rotate(%x: i32) -> i32 {
    %r, %valid = gpu.rotate %x, 3, 8 : i32
    return %r : i32
  }
}
