"""Prints a kernel for rotary position embedding, with its frequencies as a table: rope.py SIZE BASE."""

import sys

size, base = int(sys.argv[1]), float(sys.argv[2])
if size % 2:
    sys.exit(f"the size must be even, and is {size}")
half = size // 2
frequencies = ", ".join(f"{base ** (-pair / half):.9e}" for pair in range(half))

print(f"""// Turns each pair of neighbours, in place. Launch one block per position, of {half} threads.
gpu.module @kernels {{
  memref.global "private" constant @frequencies : memref<{half}xf32> = dense<[{frequencies}]>

  gpu.func @rope(%data: memref<?x{half}x2xf32>) kernel attributes {{known_block_size = array<i32: {half}, 1, 1>}} {{
    %position = gpu.block_id x
    %pair = gpu.thread_id x
    %table = memref.get_global @frequencies : memref<{half}xf32>
    %frequency = memref.load %table[%pair] : memref<{half}xf32>
    %whole = arith.index_cast %position : index to i32
    %time = arith.sitofp %whole : i32 to f32
    %angle = arith.mulf %time, %frequency : f32
    %cos = math.cos %angle : f32
    %sin = math.sin %angle : f32
    %turn = complex.create %cos, %sin : complex<f32>

    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %x = memref.load %data[%position, %pair, %c0] : memref<?x{half}x2xf32>
    %y = memref.load %data[%position, %pair, %c1] : memref<?x{half}x2xf32>
    %point = complex.create %x, %y : complex<f32>
    %turned = complex.mul %point, %turn : complex<f32>
    %new_x = complex.re %turned : complex<f32>
    %new_y = complex.im %turned : complex<f32>
    memref.store %new_x, %data[%position, %pair, %c0] : memref<?x{half}x2xf32>
    memref.store %new_y, %data[%position, %pair, %c1] : memref<?x{half}x2xf32>
    gpu.return
  }}
}}""")
