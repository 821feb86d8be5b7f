"""Seeded kernels for the benchmark. None calls the device libraries, which LLVM 22 cannot read."""

import random

CHIPS = ["gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"]
SMALL_STEPS, LARGE_STEPS = 4, 165
TAPS = 200


def is_large(number):
    return number % 8 == 7


def source(number):
    """A host function that launches a loop of loads, arithmetic and stores: about 45 ops, or about 1,000."""
    rng = random.Random(number)
    body, values = [], ["%x"]
    for step in range(LARGE_STEPS if is_large(number) else SMALL_STEPS):
        first, second = rng.choice(["addf", "subf", "mulf"]), rng.choice(["addf", "mulf"])
        body += [
            f"%o{step} = arith.constant {rng.randrange(1, 4096)} : index",
            f"%i{step} = arith.addi %i, %o{step} : index",
            f"%l{step} = memref.load %in[%i{step}] : memref<?xf32>",
            f"%k{step} = arith.constant {rng.uniform(1, 9):.4f} : f32",
            f"%m{step} = arith.{first} %l{step}, %k{step} : f32",
            f"%v{step} = arith.{second} %m{step}, {values[-1]} : f32",
        ]
        values.append(f"%v{step}")
    steps = "\n        ".join(body)
    return f"""// kernel {number}
module attributes {{gpu.container_module}} {{
  gpu.module @kernels {{
    gpu.func @kernel{number}(%in: memref<?xf32>, %out: memref<?xf32>, %n: index) kernel {{
      %t = gpu.thread_id x
      %stride = arith.constant 256 : index
      scf.for %i = %t to %n step %stride {{
        %x = memref.load %in[%i] : memref<?xf32>
        {steps}
        memref.store {values[-1]}, %out[%i] : memref<?xf32>
      }}
      gpu.return
    }}
  }}
  func.func @launch{number}(%in: memref<?xf32>, %out: memref<?xf32>, %n: index) {{
    %one = arith.constant 1 : index
    %threads = arith.constant 256 : index
    gpu.launch_func @kernels::@kernel{number} blocks in (%one, %one, %one) threads in (%threads, %one, %one)
        args(%in : memref<?xf32>, %out : memref<?xf32>, %n : index)
    return
  }}
}}
"""


def fir_source(number):
    """A FIR filter with constant weights in a `gpu.launch`: about 1,200 ops, which LLVM vectorises."""
    rng = random.Random(number)
    body = []
    for tap in range(TAPS):
        body += [
            f"%o{tap} = arith.constant {tap} : index",
            f"%i{tap} = arith.addi %i, %o{tap} : index",
            f"%x{tap} = memref.load %in[%i{tap}] : memref<?xf32>",
            f"%w{tap} = arith.constant {rng.uniform(-1, 1):.6f} : f32",
            f"%m{tap} = arith.mulf %x{tap}, %w{tap} : f32",
            f"%s{tap + 1} = arith.addf %s{tap}, %m{tap} : f32",
        ]
    taps = "\n    ".join(body)
    return f"""// filter {number}
func.func @fir{number}(%in: memref<?xf32>, %out: memref<?xf32>, %blocks: index) {{
  %one = arith.constant 1 : index
  %threads = arith.constant 256 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %blocks, %gy = %one, %gz = %one)
      threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %one, %sz = %one) {{
    %stride = arith.constant 256 : index
    %first = arith.muli %bx, %stride : index
    %i = arith.addi %first, %tx : index
    %s0 = arith.constant 0.0 : f32
    {taps}
    memref.store %s{TAPS}, %out[%i] : memref<?xf32>
    gpu.terminator
  }}
  return
}}
"""
