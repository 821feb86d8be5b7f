"""Seeded kernels for the benchmark. None calls the device libraries, which LLVM 22 cannot read."""

import random

CHIPS = ["gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"]
SMALL_STEPS, LARGE_STEPS = 4, 165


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
