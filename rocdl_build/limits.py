"""Bounds far above real use, so that a runaway input is refused at once. The manual lists them."""

SOURCE_BYTES = 64 * 2**20
PROGRAM_OUTPUT_BYTES = 256 * 2**20
TOML_BYTES = 4 * 2**20
SOURCE_NESTING = 256
PIPELINE_DEPTH = 32
PIPELINE_STEPS = 2000
VARIANTS_PER_KERNEL = 1024
TARGETS_PER_BUILD = 1_000_000
NAME_BYTES = 200
