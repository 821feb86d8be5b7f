"""Outlining forgets the stream of a `gpu.launch <%stream>`. It keeps a token, and a token is a stream."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _runtime as runtime
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op

# Among the op's groups of operands.
_STREAM = 11


class LaunchOnStream(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("gpu.launch",)

    def apply(self, top: Op) -> None:
        for op in ops.find(top, "gpu.launch"):
            groups = ops.integer_array(op, "operandSegmentSizes")
            if groups[_STREAM:] != [1]:
                continue
            *operands, stream = ops.operands(op)
            if stream.type not in (runtime.pointer(), runtime.token()):
                raise Refusal(op, f"gpu.launch cannot take {stream.type} as a stream; give it an !llvm.ptr")
            attributes = ops.attributes(op)
            attributes["operandSegmentSizes"] = ir.DenseI32ArrayAttr.get([1, *groups[1:_STREAM], 0])
            with b.before(op):
                operands = [runtime.cast(stream, runtime.token()), *operands]
                launch = ir.Operation.create(op.name, [runtime.token()], operands, attributes, regions=1)
            for block in list(ops.regions(op)[0].blocks):
                block.append_to(ops.regions(launch)[0])
            op.erase()
