// RUN: rocdl-build step buffer-ranges %s --chip gfx942 | filecheck %s

#fat = #amdgpu.address_space<fat_raw_buffer>
!view = memref<8xf32, strided<[1], offset: 2>>
gpu.module @kernels {
  // CHECK-LABEL: @covers_the_offset
  // CHECK: %[[BYTES:.*]] = arith.constant 40 : i64
  // CHECK: amdgpu.fat_raw_buffer_cast %arg0 validBytes(%[[BYTES]])
  func.func @covers_the_offset(%m: !view) {
    %fat = amdgpu.fat_raw_buffer_cast %m : !view to memref<8xf32, strided<[1], offset: 2>, #fat>
    return
  }

  // CHECK-LABEL: @dynamic_size
  // CHECK: %[[LIMIT:.*]] = arith.constant 4294967296 : i64
  // CHECK: arith.cmpi ult, %{{.*}}, %[[LIMIT]]
  // CHECK: llvm.intr.trap
  // CHECK: amdgpu.raw_buffer_load
  func.func @dynamic_size(%m: memref<?xf32>, %i: i32) -> f32 {
    %x = amdgpu.raw_buffer_load %m[%i] : memref<?xf32>, i32 -> f32
    return %x : f32
  }
}
