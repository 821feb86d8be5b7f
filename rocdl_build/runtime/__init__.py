"""Runs what a build made: packs arguments, and launches on the simulator or on a GPU."""
