// A dispatch inside its executable, with a global, a helper, and ops whose text passes between two MLIR builds.
#layout = #hal.pipeline.layout<constants = 1, bindings = [#hal.pipeline.binding<storage_buffer>, #hal.pipeline.binding<storage_buffer>]>
#map = affine_map<()[s0, s1] -> (s0 * 64 + s1)>
hal.executable private @e { hal.executable.variant public @v target(<"rocm", "rocm-hsaco-fb">) {
builtin.module {
memref.global "private" @shared : memref<64xf32, #gpu.address_space<workgroup>>
func.func private @h(%x: f32) -> f32 { %y = math.tanh %x fastmath<fast> : f32
 return %y : f32 }
func.func @d() attributes {translation_info = #iree_codegen.translation_info<pipeline = #iree_codegen.no_pipeline workgroup_size = [64, 1, 1]>} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %pad = arith.constant 0.0 : f32
  %n = hal.interface.constant.load layout(#layout) ordinal(0) : index
  %in = hal.interface.binding.subspan layout(#layout) binding(0) alignment(64) offset(%c0) flags(ReadOnly) : memref<?x64xf32, #gpu.address_space<global>>{%n}
  %o = hal.interface.binding.subspan layout(#layout) binding(1) : memref<1024xf32>
  %out = amdgpu.fat_raw_buffer_cast %o resetOffset : memref<1024xf32> to memref<1024xf32, #amdgpu.address_space<fat_raw_buffer>>
  %b = hal.interface.workgroup.id[0] upper_bound 16 : index
  %t = gpu.thread_id x upper_bound 64
  %i = affine.apply #map()[%b, %t]
  %l = memref.alloc() : memref<4x64xf32, #gpu.address_space<workgroup>>
  %g = memref.get_global @shared : memref<64xf32, #gpu.address_space<workgroup>>
  scf.for %k = %c0 to %c4 step %c1 { %v = vector.load %in[%k, %t] : memref<?x64xf32, #gpu.address_space<global>>, vector<1xf32>
    vector.store %v, %l[%k, %t] : memref<4x64xf32, #gpu.address_space<workgroup>>, vector<1xf32> }
  gpu.barrier
  %m = vector.transfer_read %l[%c0, %t], %pad {in_bounds = [true, true]} : memref<4x64xf32, #gpu.address_space<workgroup>>, vector<4x4xf32>
  %c = vector.contract {indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>], iterator_types = ["parallel", "parallel", "reduction"]} %m, %m, %m : vector<4x4xf32>, vector<4x4xf32> into vector<4x4xf32>
  %tr = vector.transpose %c, [1, 0] : vector<4x4xf32> to vector<4x4xf32>
  %s = vector.multi_reduction <add>, %tr, %pad [0, 1] : vector<4x4xf32> to f32
  %one = arith.constant 1 : i32
  %w = arith.constant 32 : i32
  %x, %ok = gpu.shuffle xor %s, %one, %w : f32
  %r = gpu.subgroup_reduce add %x cluster(size = 4) : (f32) -> f32
  %a = gpu.all_reduce add %r uniform {} : (f32) -> f32
  %cl = math.clampf %a to [%pad, %s] : f32
  %y = func.call @h(%cl) : (f32) -> f32
  %sg = gpu.subgroup_id : index
  memref.store %y, %g[%sg] : memref<64xf32, #gpu.address_space<workgroup>>
  memref.store %y, %out[%i] : memref<1024xf32, #amdgpu.address_space<fat_raw_buffer>>
  return
}}}}
