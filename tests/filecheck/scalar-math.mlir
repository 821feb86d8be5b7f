// RUN: rocdl-build step scalar-math %s --chip gfx942 | filecheck %s
// RUN: rocdl-build step fp8-unpacked %s --chip gfx1200 | filecheck %s --check-prefix=FP8

gpu.module @kernels {
  // CHECK-LABEL: func.func @power
  // CHECK-SAME: (%[[X:\w+]]: vector<2x1xf32>, %[[Y:\w+]]: vector<2x1xf32>)
  // CHECK-NEXT: %[[X0:\w+]] = vector.extract %[[X]][0, 0]
  // CHECK-NEXT: %[[Y0:\w+]] = vector.extract %[[Y]][0, 0]
  // CHECK-NEXT: %[[R0:\w+]] = math.powf %[[X0]], %[[Y0]] fastmath<afn> : f32
  // CHECK-NEXT: %[[X1:\w+]] = vector.extract %[[X]][1, 0]
  // CHECK-NEXT: %[[Y1:\w+]] = vector.extract %[[Y]][1, 0]
  // CHECK-NEXT: %[[R1:\w+]] = math.powf %[[X1]], %[[Y1]] fastmath<afn> : f32
  // CHECK-NEXT: %[[R:\w+]] = vector.from_elements %[[R0]], %[[R1]] : vector<2x1xf32>
  // CHECK-NEXT: return %[[R]]
  func.func @power(%x: vector<2x1xf32>, %y: vector<2x1xf32>) -> vector<2x1xf32> {
    %r = math.powf %x, %y fastmath<afn> : vector<2x1xf32>
    return %r : vector<2x1xf32>
  }

  // CHECK-LABEL: func.func @sine_and_cosine
  // CHECK-SAME: (%[[X:\w+]]: f32)
  // CHECK-NEXT: %[[SIN:\w+]] = math.sin %[[X]] : f32
  // CHECK-NEXT: %[[COS:\w+]] = math.cos %[[X]] : f32
  // CHECK-NEXT: return %[[SIN]], %[[COS]]
  func.func @sine_and_cosine(%x: f32) -> (f32, f32) {
    %sin, %cos = math.sincos %x : f32
    return %sin, %cos : f32, f32
  }

  // CHECK-LABEL: func.func @excepted
  // CHECK-NEXT: math.absf %{{\w+}} : vector<2xf32>
  // CHECK-NOT: vector.extract
  func.func @excepted(%x: vector<2xf32>) -> vector<2xf32> {
    %r = math.absf %x : vector<2xf32>
    return %r : vector<2xf32>
  }

  // FP8-LABEL: func.func @extend
  // FP8-SAME: (%[[BYTES:\w+]]: vector<2xf8E4M3FN>, %[[HALVES:\w+]]: vector<2xf16>)
  // FP8-NEXT: %[[X0:\w+]] = vector.extract %[[BYTES]][0]
  // FP8-NEXT: %[[R0:\w+]] = arith.extf %[[X0]] : f8E4M3FN to f32
  // FP8-NEXT: %[[X1:\w+]] = vector.extract %[[BYTES]][1]
  // FP8-NEXT: %[[R1:\w+]] = arith.extf %[[X1]] : f8E4M3FN to f32
  // FP8-NEXT: vector.from_elements %[[R0]], %[[R1]] : vector<2xf32>
  // FP8-NEXT: arith.extf %[[HALVES]] : vector<2xf16> to vector<2xf32>
  func.func @extend(%bytes: vector<2xf8E4M3FN>, %halves: vector<2xf16>) -> (vector<2xf32>, vector<2xf32>) {
    %a = arith.extf %bytes : vector<2xf8E4M3FN> to vector<2xf32>
    %b = arith.extf %halves : vector<2xf16> to vector<2xf32>
    return %a, %b : vector<2xf32>, vector<2xf32>
  }
}
