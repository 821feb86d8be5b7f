// RUN: not rocdl-build compile %s --chip gfx942 -o out 2>&1 | filecheck %s
// RUN: rocdl-build step check-shared-globals %s --chip gfx942 | filecheck %s --check-prefix=NAMESAKE

// NAMESAKE-COUNT-2: memref.global @state
memref.global @state : memref<f32> = dense<0.0>

// A gpu module's own global is another one, whatever its name.
gpu.module @own {
  memref.global @state : memref<f32> = dense<0.0>
  gpu.func @write(%x: f32) kernel {
    %state = memref.get_global @state : memref<f32>
    memref.store %x, %state[] : memref<f32>
    gpu.return
  }
}

func.func @host(%x: f32, %n: index) -> f32 {
  gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n) threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) {
    // CHECK: .mlir:20:{{.*}} error: memref.get_global in a launch gets a separate copy of @state
    %state = memref.get_global @state : memref<f32>
    memref.store %x, %state[] : memref<f32>
    gpu.terminator
  }
  %state = memref.get_global @state : memref<f32>
  %y = memref.load %state[] : memref<f32>
  return %y : f32
}
