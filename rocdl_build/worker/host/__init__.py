"""Runs host code: MLIR's JIT, and the functions of MLIR's runtime libraries that the wheel lacks."""
