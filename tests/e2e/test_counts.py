"""benchmarks/counts.py, and the promise that it measures for a matrix multiply."""

import sys

from support import ROOT, tool


def test_a_matmul_has_no_spill_and_loads_at_most_twice_what_iree_does(space):
    for name in ("iree-compile", "llvm-objdump-22", "llvm-readelf-22"):
        tool(name)
    benchmarks = ROOT / "benchmarks"
    table = space.run(benchmarks / "linalg/matmul.mlir", command=[sys.executable, benchmarks / "counts.py"]).out
    head, _, *lines = [line.strip("| ").split(" | ") for line in table.splitlines() if line.startswith("|")]
    rows = [dict(zip(head, line, strict=True)) for line in lines]
    assert [row["Compiler"] for row in rows] == ["rocdl-build", "IREE"] * 4
    # IREE's loop for gfx942 has 12 loads of 16 bytes, and 64 MFMAs.
    assert rows[1][head[-1]] == "3 (16x16x16)"
    for ours, theirs in zip(rows[::2], rows[1::2], strict=True):
        (our_bytes, our_shape), (their_bytes, their_shape) = ours[head[-1]].split(), theirs[head[-1]].split()
        assert ours["Spills"] == "0" and our_shape == their_shape and float(our_bytes) <= 2 * float(their_bytes), ours
