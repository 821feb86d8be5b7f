"""Runs one job inside a worker process. Only this package imports MLIR."""
