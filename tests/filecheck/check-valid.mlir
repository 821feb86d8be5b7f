// RUN: not rocdl-build compile %s --chip gfx942 --pipeline linalg -o "$ROCDL_BUILD_CACHE/check-valid" 2>&1 | filecheck %s

func.func @f(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %times = tosa.const_shape {values = dense<[2, 3]> : tensor<2xindex>} : () -> !tosa.shape<2>
  // CHECK: check-valid.mlir:7:8: error: MLIR lowers this op wrongly with these dynamic sizes
  // CHECK-NEXT: note: 'tensor.expand_shape' op
  %r = tosa.tile %x, %times : (tensor<?x?xf32>, !tosa.shape<2>) -> tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}
