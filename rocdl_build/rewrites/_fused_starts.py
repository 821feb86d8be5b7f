"""Has a schedule refused if it fuses the op that starts a reduction into a loop over the reduced axis.

Each trip would start again, and the earlier trips' terms would be lost.
"""

import itertools

from rocdl_build.spec import shipped
from rocdl_build.worker import lookouts, ops
from rocdl_build.worker.ops import Op

MARK = "rocdl_build.starts_a_tiled_reduction"
_RESTARTS = "would run this op again for each tile of a reduced axis; fuse it first, and tile that axis afterwards"
# Where the first match fails, its handle is empty. The mark keeps the second from the ops inside a loop.
_FIND_START = """transform.sequence %target : {handle} failures(suppress) {{
^bb0(%candidate: {handle}):
  %maker = transform.match.structured failures(propagate) %candidate : ({handle}) -> !transform.any_op {{
  ^bb0(%op: {handle}):
    transform.match.structured.dim %op[{axis}] {{reduction}} : {handle}
    %init = transform.match.structured.init %op[{output}] : ({handle}) -> !transform.any_op
    transform.match.structured.yield %init : !transform.any_op
  }}
  transform.foreach %maker : !transform.any_op {{
  ^bb0(%start: !transform.any_op):
    transform.annotate %start "{mark}" : !transform.any_op
    %found = transform.structured.match interface{{TilingInterface}} attributes {{{mark}}} in %start
      : (!transform.any_op) -> !transform.any_op
    {refusal}
  }}
}}"""


def add_lookouts(script: Op) -> None:
    for transform in ops.find(script, *shipped.mlir_facts()["transforms"]["tile-and-fuse"]):
        handle, refusal = ops.operands(transform)[0].type, lookouts.refusal(transform, _RESTARTS)
        for axis, output in itertools.product(tiled_axes(transform), (0, -1)):
            body = _FIND_START.format(handle=handle, axis=axis, output=output, mark=MARK, refusal=refusal)
            lookouts.insert(transform, body)


def tiled_axes(transform: Op) -> list[int]:
    sizes = ops.integer_array(transform, shipped.mlir_facts()["transforms"]["tile-sizes"][transform.name])
    return [axis for axis, size in enumerate(sizes) if size != 0]
