// RUN: rocdl-build step tensor-writes %s --chip gfx942 | filecheck %s

// CHECK: [[ROW:%.*]] = builtin.unrealized_conversion_cast %c0, %c0
// CHECK: vector.transfer_write %arg0, {{.*}}[[ROW]], %c0]
func.func @first_row(%row: vector<4xf32>) -> tensor<4x4xf32> {
  %c0 = arith.constant 0 : index
  %empty = tensor.empty() : tensor<4x4xf32>
  %r = vector.transfer_write %row, %empty[%c0, %c0] : vector<4xf32>, tensor<4x4xf32>
  return %r : tensor<4x4xf32>
}
