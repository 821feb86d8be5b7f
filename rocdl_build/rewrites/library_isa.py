"""Tells the device libraries which chip they run on. Upstream swaps two digits, so gfx90a passes for gfx10."""

from rocdl_build.rewrites._library import define_constant, outside_functions
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker.ops import Op


class LibraryIsa(Rewrite, frozen=True):
    isa_version: int

    def apply(self, module: Op) -> None:
        if outside_functions(module):
            define_constant(module, "__oclc_ISA_version", self.isa_version)
