"""Keys, and the stores that they address."""
