"""Checks what LLVM joins to a gpu module: the kernel's `link` files, and the device libraries.

LLVM links whatever has the right name. Where a call does not fit, or a function is not for the chip, it says nothing
and builds something else.
"""
