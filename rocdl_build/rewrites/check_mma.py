"""Refuses the forms of gpu.subgroup_mma ops that MLIR's verifier lets through, and that have no one meaning."""

from collections.abc import Iterator, Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _matrices as mma
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op


class CheckMma(Rewrite, frozen=True):
    keeps_ops = True

    def triggers(self) -> Sequence[str]:
        return mma.OPS

    def apply(self, module: Op) -> None:
        for op in ops.find(module, *mma.OPS):
            if cause := next(_objections(op), None):
                raise Refusal(op, f"{op.name} {cause}")


def _objections(op: Op) -> Iterator[str]:
    matrices = mma.matrices_of(op)
    if any(matrix.rows * matrix.columns == 0 for matrix in matrices):
        yield "has a matrix with no elements; remove the op"
    if mma.HOLDS_BF16 in op.attributes and all(matrix.element != "f16" for matrix in matrices):
        yield f"has the attribute {mma.HOLDS_BF16}, and no matrix of f16 to hold those bits; remove the attribute"
    if op.name in (mma.LOAD, mma.STORE):
        yield from _to_access(op, matrices[0])
    elif op.name == mma.COMPUTE and len({matrix.is_float for matrix in matrices}) > 1:
        yield "mixes integers and floats; use si8 or ui8 with i32, or only floats"
    elif op.name == mma.ELEMENTWISE:
        yield from _to_elementwise(op, matrices[:-1], matrices[-1])
    elif op.name in mma.THREAD_LOCAL:
        if len(op.operands) != (2 if op.name == mma.EXTRACT else 3):
            yield "takes one index, which counts the elements that the thread holds"
        if matrices[0] != matrices[-1]:
            yield "must give the type of matrix that it takes"


def _to_access(op: Op, matrix: mma.Matrix) -> Iterator[str]:
    buffer, indices = mma.buffer_and_indices(op)
    kind = ir.MemRefType(buffer.type)
    element = kind.element_type
    if len(indices) != kind.rank:
        yield f"has {len(indices)} indices for a memref of rank {kind.rank}; give one for each dimension"
    if isinstance(element, ir.VectorType):
        if element.shape[0].bit_count() != 1 or element.shape[0] * b.bit_width(element.element_type) < b.bit_width(
            matrix.stored
        ):
            yield f"cannot find adjacent {matrix.element} in elements of {element}; use a memref of {matrix.stored}"
    elif b.bit_width(element) != b.bit_width(matrix.stored):
        yield f"does not convert between {element} in memory and {matrix.element}; use a matrix of the memref's type"


def _to_elementwise(op: Op, operands: Sequence[mma.Matrix], result: mma.Matrix) -> Iterator[str]:
    kind = b.enum_of(op, "opType")
    _, count = mma.KINDS[kind]
    if len(operands) != count:
        yield f"{kind} takes {count} operands, and this has {len(operands)}"
    if any(matrix.is_float != kind.endswith("f") for matrix in (*operands, result)):
        yield f"{kind} is only for {'floats' if kind.endswith('f') else 'integers'}"
    if any((each.rows, each.columns, each.role) != (result.rows, result.columns, result.role) for each in operands):
        yield 'must keep the shape, and the "AOp", "BOp" or "COp"; store the matrix, and load it as the other type'
    growths = [b.bit_width(result.stored) - b.bit_width(operand.stored) for operand in operands]
    if any((growth > 0, growth < 0) != (kind == "extf", kind == "truncf") for growth in growths):
        yield f"{kind} cannot make {result.element} of these operands; only extf widens, and only truncf narrows"
