"""Makes a linalg.contract of each linalg.generic that multiplies matrices, since nothing is fused into a named op."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _host
from rocdl_build.rewrites._generic import Generic
from rocdl_build.rewrites._matmul import as_matmul
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op


class NameMatmuls(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("linalg.generic",)

    def apply(self, top: Op) -> None:
        for op in _host.find(top, "linalg.generic"):
            if (matmul := as_matmul(Generic(op))) is None:
                continue
            attributes = {name: op.attributes[name] for name in ("indexing_maps", "operandSegmentSizes")}
            if matmul.is_unsigned:
                attributes["cast"] = ir.Attribute.parse("#linalg.type_fn<cast_unsigned>")
            with b.before(op):
                kinds = [result.type for result in ops.results(op)]
                named = ir.Operation.create("linalg.contract", kinds, ops.operands(op), attributes, regions=1)
            ops.body(op).append_to(ops.regions(named)[0])
            b.replace(op, *ops.results(named))
