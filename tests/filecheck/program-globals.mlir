// RUN: rocdl-build step program-globals %s --chip gfx942 | filecheck %s

// CHECK: memref.global "private" @state : memref<4xf32> = dense<1.0
ml_program.global private mutable @state(dense<1.0> : tensor<4xf32>) : tensor<4xf32>
// CHECK: memref.global "private" constant @table
ml_program.global private @table(dense<2.0> : tensor<4xf32>) : tensor<4xf32>

func.func @reset() -> tensor<4xf32> {
  // CHECK: %[[OLD:\w+]] = bufferization.alloc_tensor() copy
  %old = ml_program.global_load @state : tensor<4xf32>
  // CHECK: %[[NEW:\w+]] = bufferization.to_tensor
  %new = ml_program.global_load_const @table : tensor<4xf32>
  // CHECK: materialize_in_destination %[[NEW]] in writable
  ml_program.global_store @state = %new : tensor<4xf32>
  // CHECK: return %[[OLD]]
  return %old : tensor<4xf32>
}
