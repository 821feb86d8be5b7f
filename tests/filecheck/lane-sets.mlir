// RUN: rocdl-build step lane-sets %s --chip gfx942 | filecheck %s

gpu.module @kernels {
  func.func private @linked(i32) -> i32
  func.func private @__ocml_sin_f32(f32) -> f32
  func.func @device(%x: i32, %y: f32, %c: i1) {
    %a = gpu.subgroup_reduce add %x : (i32) -> i32
    %b = gpu.ballot %c : i64
    scf.if %c {
      %d = gpu.subgroup_reduce add %x : (i32) -> i32
      %e = func.call @__ocml_sin_f32(%y) : (f32) -> f32
    } else {
      %f = func.call @linked(%x) : (i32) -> i32
    }
    return
  }
}

// CHECK: gpu.subgroup_reduce {{.*}}{lane_set = 0 : i64}
// CHECK: gpu.ballot {{.*}}{lane_set = 0 : i64}
// CHECK: gpu.subgroup_reduce {{.*}}{lane_set = 1 : i64}
// CHECK: call @__ocml_sin_f32(%{{[a-z0-9]+}}) : (f32)
// CHECK: call @linked({{.*}}{lane_set = 2 : i64}
