// RUN: rocdl-build step name-matmuls %s --chip gfx942 --pipeline linalg | filecheck %s

!m = tensor<8x8xi32>
#product = {
  indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}

// CHECK-LABEL: func.func @product
// CHECK-NEXT: linalg.contract
func.func @product(%a: !m, %c: !m) -> !m {
  %r = linalg.generic #product ins(%a, %a : !m, !m) outs(%c : !m) {
  ^bb0(%x: i32, %y: i32, %sum: i32):
    %term = arith.muli %x, %y : i32
    %more = arith.addi %sum, %term : i32
    linalg.yield %more : i32
  } -> !m
  return %r : !m
}

// CHECK-LABEL: func.func @squares
// CHECK-NEXT: linalg.generic
func.func @squares(%a: !m, %c: !m) -> !m {
  %r = linalg.generic #product ins(%a, %a : !m, !m) outs(%c : !m) {
  ^bb0(%x: i32, %y: i32, %sum: i32):
    %term = arith.muli %x, %x : i32
    %more = arith.addi %sum, %term : i32
    linalg.yield %more : i32
  } -> !m
  return %r : !m
}
