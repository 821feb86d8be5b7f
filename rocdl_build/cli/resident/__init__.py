"""`rocdl-build watch`, and how `build` hands it the work."""
