// RUN: not rocdl-build step check-index-width %s --chip gfx942 --set index-bitwidth=32 2>&1 | filecheck %s

gpu.module @kernels {
  func.func @clamp(%x: vector<2xindex>) -> vector<2xindex> {
    // CHECK: .mlir:6:{{.*}} error: the constant 2147483648 does not fit a 32-bit index
    %limits = arith.constant dense<[-2147483648, 2147483648]> : vector<2xindex>
    %y = arith.minsi %x, %limits : vector<2xindex>
    return %y : vector<2xindex>
  }
}
