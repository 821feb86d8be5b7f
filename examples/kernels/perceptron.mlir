// softmax(relu(x * w1 + b1) * w2 + b2), for any number of rows. There is no kernel here: the linalg pipeline makes them.
!sums = tensor<?x72xf32>
!hidden = tensor<?x72xf16>
!scores = tensor<?x10xf32>

func.func @forward(%x: tensor<?x100xf16>, %w1: tensor<100x72xf16>, %b1: tensor<72xf32>,
                   %w2: tensor<72x10xf16>, %b2: tensor<10xf32>) -> !scores {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %x, %c0 : tensor<?x100xf16>

  %no_sums = tensor.empty(%rows) : !sums
  %bias1 = linalg.broadcast ins(%b1 : tensor<72xf32>) outs(%no_sums : !sums) dimensions = [0]
  %sums = linalg.matmul ins(%x, %w1 : tensor<?x100xf16>, tensor<100x72xf16>) outs(%bias1 : !sums) -> !sums

  %zeros = linalg.fill ins(%zero : f32) outs(%no_sums : !sums) -> !sums
  %positive = arith.maximumf %sums, %zeros : !sums
  %hidden = arith.truncf %positive : !sums to !hidden

  %no_scores = tensor.empty(%rows) : !scores
  %bias2 = linalg.broadcast ins(%b2 : tensor<10xf32>) outs(%no_scores : !scores) dimensions = [0]
  %scores = linalg.matmul ins(%hidden, %w2 : !hidden, tensor<72x10xf16>) outs(%bias2 : !scores) -> !scores

  %chances = linalg.softmax dimension(1) ins(%scores : !scores) outs(%no_scores : !scores) -> !scores
  return %chances : !scores
}
