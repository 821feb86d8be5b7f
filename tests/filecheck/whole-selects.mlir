// RUN: rocdl-build step whole-selects %s --chip gfx942 --pipeline linalg | filecheck %s

func.func @f(%first: i1, %a: tensor<?xf32>, %b: tensor<?xf32>, %c: tensor<4xf32>, %d: tensor<4xf32>) {
  // CHECK: scf.if %arg0 -> (tensor<?xf32>)
  %any = arith.select %first, %a, %b : tensor<?xf32>
  // CHECK: arith.select %arg0, %arg3, %arg4
  %four = arith.select %first, %c, %d : tensor<4xf32>
  return
}
