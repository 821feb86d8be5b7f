// RUN: rocdl-build step clamp-med3 %s --chip gfx942 | filecheck %s
// RUN: rocdl-build step clamp-wide %s --chip gfx942 | filecheck %s --check-prefix=WIDE

gpu.module @kernels {
  // CHECK-LABEL: func.func @single
  // CHECK-SAME: (%[[X:\w+]]: f32, %[[LOW:\w+]]: f32, %[[HIGH:\w+]]: f32)
  // CHECK-NEXT: %[[MEDIAN:\w+]] = rocdl.fmed3 %[[X]], %[[LOW]], %[[HIGH]] : f32
  // CHECK-NEXT: return %[[MEDIAN]]
  // WIDE-LABEL: func.func @single
  // WIDE-NEXT: math.clampf
  func.func @single(%x: f32, %low: f32, %high: f32) -> f32 {
    %r = math.clampf %x to [%low, %high] : f32
    return %r : f32
  }

  // CHECK-LABEL: func.func @halves
  // CHECK-SAME: (%[[X:\w+]]: vector<2xf16>, %[[LOW:\w+]]: vector<2xf16>, %[[HIGH:\w+]]: vector<2xf16>)
  // CHECK: %[[FIRST:\w+]] = rocdl.fmed3
  // CHECK-NEXT: %[[X1:\w+]] = vector.extract %[[X]][1]
  // CHECK-NEXT: %[[LOW1:\w+]] = vector.extract %[[LOW]][1]
  // CHECK-NEXT: %[[HIGH1:\w+]] = vector.extract %[[HIGH]][1]
  // CHECK-NEXT: %[[SECOND:\w+]] = rocdl.fmed3 %[[X1]], %[[LOW1]], %[[HIGH1]] : f16
  // CHECK-NEXT: vector.from_elements %[[FIRST]], %[[SECOND]] : vector<2xf16>
  // WIDE-LABEL: func.func @halves
  // WIDE-NEXT: math.clampf
  func.func @halves(%x: vector<2xf16>, %low: vector<2xf16>, %high: vector<2xf16>) -> vector<2xf16> {
    %r = math.clampf %x to [%low, %high] : vector<2xf16>
    return %r : vector<2xf16>
  }

  // CHECK-LABEL: func.func @double
  // CHECK-NOT: rocdl.fmed3
  // WIDE-LABEL: func.func @double
  // WIDE-SAME: (%[[X:\w+]]: f64, %[[LOW:\w+]]: f64, %[[HIGH:\w+]]: f64)
  // WIDE-NEXT: %[[CAPPED:\w+]] = arith.minimumf %[[X]], %[[HIGH]] : f64
  // WIDE-NEXT: %[[CLAMPED:\w+]] = arith.maximumf %[[CAPPED]], %[[LOW]] : f64
  // WIDE-NEXT: return %[[CLAMPED]]
  func.func @double(%x: f64, %low: f64, %high: f64) -> f64 {
    %r = math.clampf %x to [%low, %high] : f64
    return %r : f64
  }
}
