// Right: the value is widened to double, or a refusal
gpu.module @m {
gpu.func @k(%h: f8E4M3FNUZ) kernel {
 gpu.printf "%f\n", %h : f8E4M3FNUZ
 gpu.return }
}
