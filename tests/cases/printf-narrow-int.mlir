// Right: -3 is sent for %d, as C promotes it
gpu.module @m {
gpu.func @k() kernel { %m = arith.constant -3 : i8
 gpu.printf "%d\n", %m : i8
 gpu.return }
}
