// Right: builds for gfx1170, as it does without the extf.
gpu.module @kernels {
gpu.func @main(%m: memref<64xf16>, %v: vector<2xf16>, %i: i32, %o: memref<1xf32>) kernel {
  amdgpu.raw_buffer_atomic_fadd %v -> %m[%i] : vector<2xf16> -> memref<64xf16>, i32
  %e = vector.extract %v[0] : f16 from vector<2xf16>
 %f = arith.extf %e : f16 to f32
 %z = arith.constant 0 : index
 memref.store %f, %o[%z] : memref<1xf32>
 gpu.return
}}
