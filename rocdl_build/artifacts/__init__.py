"""Reads and checks code objects; writes bundles, headers and the manifest."""
