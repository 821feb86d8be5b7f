"""Defines the one constant of the device libraries that upstream does not."""

from rocdl_build.rewrites._library import define_constant, outside_functions
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker.ops import Op


class LibraryWaveSize(Rewrite, frozen=True):
    wave_size: int

    def apply(self, module: Op) -> None:
        # ockl reads it, and a linked file may call ockl. The math library does neither.
        if any(not name.startswith("__ocml_") for name in outside_functions(module)):
            define_constant(module, "__oclc_wavefrontsize_log2", self.wave_size.bit_length() - 1)
