// RUN: rocdl-build step amdgpu-operands %s --chip gfx950 | filecheck %s

gpu.module @kernels {
  // CHECK-LABEL: @negative_offset
  // CHECK: %[[BACK:.*]] = arith.constant -3 : i32
  // CHECK: %[[COLUMN:.*]] = arith.addi %arg2, %[[BACK]]
  // CHECK-NOT: indexOffset
  // CHECK: %arg0[%arg1, %[[COLUMN]]]
  func.func @negative_offset(%m: memref<8x8xf32>, %i: i32, %j: i32) -> f32 {
    %x = amdgpu.raw_buffer_load {indexOffset = -3 : i32} %m[%i, %j] : memref<8x8xf32>, i32, i32 -> f32
    return %x : f32
  }

  // CHECK-LABEL: @unsigned
  // CHECK: amdgpu.wmma {{.*}}unsignedA{{.*}}unsignedB
  func.func @unsigned(%a: vector<16xui8>, %c: vector<8xi32>) -> vector<8xi32> {
    %d = amdgpu.wmma 16x16x16 %a * %a + %c : vector<16xui8>, vector<16xui8>, vector<8xi32>
    return %d : vector<8xi32>
  }

  // CHECK-LABEL: @one_scale
  // CHECK: (%arg2[0] * %arg0) * (%arg3[2] * %arg0)
  func.func @one_scale(%a: vector<32xf4E2M1FN>, %c: vector<4xf32>, %one: f8E8M0FNU, %four: vector<4xf8E8M0FNU>) {
    %d = amdgpu.scaled_mfma 16x16x128 (%one[2] * %a) * (%four[2] * %a) + %c
      : f8E8M0FNU, vector<32xf4E2M1FN>, vector<4xf8E8M0FNU>, vector<32xf4E2M1FN>, vector<4xf32>
    return
  }
}
