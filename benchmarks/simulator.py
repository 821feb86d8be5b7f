"""Times the simulator beside Oclgrind, and measures its memory as the grid grows, for docs/benchmark.md."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from projects import timed

N = 128
MLIR = f"""gpu.module @kernels {{
  gpu.func @matmul(%a: memref<?x{N}xf32>, %b: memref<{N}x{N}xf32>, %c: memref<?x{N}xf32>) kernel {{
    %column = gpu.global_id x
    %row = gpu.global_id y
    %zero = arith.constant 0.0 : f32
    %sum = affine.for %k = 0 to {N} iter_args(%total = %zero) -> f32 {{
      %x = memref.load %a[%row, %k] : memref<?x{N}xf32>
      %y = memref.load %b[%k, %column] : memref<{N}x{N}xf32>
      %product = arith.mulf %x, %y : f32
      %more = arith.addf %total, %product : f32
      affine.yield %more : f32
    }}
    memref.store %sum, %c[%row, %column] : memref<?x{N}xf32>
    gpu.return
  }}
}}
"""
LAUNCHER = f"""import re, sys
import numpy as np
import rocdl_build

rows, rng = int(sys.argv[1]), np.random.default_rng(0)
a, b, c = rng.random((rows, {N}), "f4"), rng.random(({N}, {N}), "f4"), np.zeros((rows, {N}), "f4")
kernels = rocdl_build.load_kernels("build", "matmul", checks=True)
kernels.launch("matmul", a, b, c, grid=({N} // 16, rows // 16), block=(16, 16))
print(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
assert np.allclose(c, a @ b, rtol=1e-4)
"""
OPENCL = f"""kernel void matmul(global const float *a, global const float *b, global float *c) {{
  size_t column = get_global_id(0), row = get_global_id(1);
  float total = 0;
  for (int k = 0; k < {N}; k++) total += a[row * {N} + k] * b[k * {N} + column];
  c[row * {N} + column] = total;
}}
"""
BUFFER = f"<size={4 * N * N} float fill=1>\n"
SIMULATION = f"matmul.cl\nmatmul\n{N} {N} 1\n16 16 1\n{BUFFER}{BUFFER}{BUFFER}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["ROCDL_BUILD_CACHE"] = str(folder / "cache")
        for name, text in {
            "matmul.mlir": MLIR,
            "launch.py": LAUNCHER,
            "matmul.cl": OPENCL,
            "matmul.sim": SIMULATION,
        }.items():
            (folder / name).write_text(text)
        timed(
            [sys.executable, "-m", "rocdl_build", "compile", "matmul.mlir", "--chip", "gfx942", "-o", "build"], folder
        )
        ours, peer = [sys.executable, "launch.py"], ["oclgrind-kernel", "--data-races", "matmul.sim"]
        pairs = [(timed([*ours, str(N)], folder), timed(peer, folder)) for _ in range(rounds)]
        peaks = {
            times: int(subprocess.run([*ours, str(times * N)], cwd=folder, check=True, capture_output=True).stdout)
            / 1024
            for times in (1, 10, 100)
        }
    own, other = (statistics.median(side) for side in zip(*pairs, strict=True))
    ratios = [a / b for a, b in pairs]
    print("| Ours (s) | Oclgrind (s) | Ratio | Range |\n|---|---|---|---|")
    print(f"| {own:.2f} | {other:.2f} | {statistics.median(ratios):.2f} | {min(ratios):.2f} to {max(ratios):.2f} |")
    print("Peak memory:", ", ".join(f"{peak:.0f} MB at {times} x the grid" for times, peak in peaks.items()))


if __name__ == "__main__":
    main()
