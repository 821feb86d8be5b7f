// RUN: rocdl-build step device-helpers %s --chip gfx942 | filecheck %s

// CHECK: func.func private @waits()
func.func @waits() {
  gpu.barrier
  return
}

// CHECK: func.func private @calls_one_that_waits()
func.func @calls_one_that_waits() {
  func.call @waits() : () -> ()
  return
}

// CHECK: func.func @runs_anywhere()
func.func @runs_anywhere() {
  return
}

// CHECK: func.func @not_copied()
func.func @not_copied() {
  gpu.wait
  return
}

// CHECK: gpu.module @kernels
// CHECK-NOT: private
gpu.module @kernels {
  func.func @waits() {
    gpu.barrier
    return
  }
  func.func @calls_one_that_waits() {
    func.call @waits() : () -> ()
    return
  }
  func.func @runs_anywhere() {
    return
  }
}
