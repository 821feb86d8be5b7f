"""The parts of the job that runs a test."""
