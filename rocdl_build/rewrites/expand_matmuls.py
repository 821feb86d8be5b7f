"""Replaces each matrix product of the host by the launch that a template gives for it."""

from collections.abc import Sequence

from rocdl_build.rewrites import _host, _templates
from rocdl_build.rewrites._generic import Generic
from rocdl_build.rewrites._matmul import Matmul, as_matmul
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.ops import Op


class ExpandMatmuls(Rewrite, frozen=True):
    template: str
    # These are only handed to the template.
    tile_m: int
    tile_n: int
    tile_k: int
    wave_size: int
    lds_bytes: int
    has: tuple[str, ...]

    def triggers(self) -> Sequence[str]:
        return ("linalg.generic",)

    def apply(self, top: Op) -> None:
        for op in _host.find(top, "linalg.generic"):
            generic = Generic(op)
            if not ops.results(op) and not _host.is_in_parallel_loop(op) and (matmul := as_matmul(generic)):
                self._expand(generic, matmul)

    def _expand(self, generic: Generic, matmul: Matmul) -> None:
        buffers, fill = ops.operands(generic.op), generic.fill_of(0)
        names = {
            "tile_m": self.tile_m,
            "tile_n": self.tile_n,
            "tile_k": self.tile_k,
            "wave_size": self.wave_size,
            "lds_bytes": self.lds_bytes,
            "has": list(self.has),
            "sizes": {name: generic.fixed_size(loop) for loop, name in matmul.names.items()},
            "batch": [name for name in matmul.names.values() if name not in ("m", "n", "k")],
            "is_unsigned": matmul.is_unsigned,
            "is_filled": fill is not None,
        }
        for name, buffer, loops in zip("abc", buffers, generic.axes, strict=True):
            axes = [matmul.names[loop] for loop in loops if loop is not None]
            names[name] = _templates.described(buffer) | {"axes": axes}
        _templates.expand(generic.op, self.template, names, [*buffers, fill.value] if fill else buffers)
        if fill:
            fill.op.erase()
