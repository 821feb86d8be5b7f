// With: --chip gfx942
// Right: exit 1: a static 5 GiB memref cannot be one buffer resource
gpu.module @m {
gpu.func @k(%a: memref<5x16384x16384xf32>, %x: f32) kernel { %t = gpu.thread_id x
 %b = gpu.block_id x
 %f = amdgpu.fat_raw_buffer_cast %a : memref<5x16384x16384xf32> to memref<5x16384x16384xf32, #amdgpu.address_space<fat_raw_buffer>>
 memref.store %x, %f[%b, %t, %t] : memref<5x16384x16384xf32, #amdgpu.address_space<fat_raw_buffer>>
 gpu.return }
}
