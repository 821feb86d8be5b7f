// RUN: rocdl-build step fat-memrefs %s --chip gfx942 | filecheck %s

!fat = memref<8xf64, #amdgpu.address_space<fat_raw_buffer>>
gpu.module @kernels {
  func.func @swap(%fat: !fat, %plain: memref<8xf64>, %i: index, %x: f64) -> f64 {
    memref.prefetch %fat[%i], read, locality<3>, data : !fat
    %first = memref.atomic_rmw assign %x, %fat[%i] : (f64, !fat) -> f64
    %second = memref.atomic_rmw assign %first, %plain[%i] : (f64, memref<8xf64>) -> f64
    return %second : f64
  }
}

// CHECK-NOT: memref.prefetch
// CHECK: memref.atomic_rmw assign {{.*}}fat_raw_buffer>>) -> i64
// CHECK: memref.atomic_rmw assign {{.*}}memref<8xf64>) -> f64
