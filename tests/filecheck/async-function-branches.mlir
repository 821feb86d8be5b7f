// RUN: rocdl-build step async-function-branches %s --chip gfx942 | filecheck %s

// CHECK: cf.cond_br
// CHECK: execute
// CHECK-NEXT: scf.if
// CHECK: await
async.func @maybe(%yes: i1) -> !async.token {
  scf.if %yes {
    %task = async.execute {
      scf.if %yes { vector.print %yes : i1 }
      async.yield
    }
    async.await %task : !async.token
  }
  return
}
