func.func @softmax(%x: tensor<1024x1024xf32>) -> tensor<1024x1024xf32> {
  %empty = tensor.empty() : tensor<1024x1024xf32>
  %y = linalg.softmax dimension(1) ins(%x : tensor<1024x1024xf32>)
    outs(%empty : tensor<1024x1024xf32>) -> tensor<1024x1024xf32>
  return %y : tensor<1024x1024xf32>
}
