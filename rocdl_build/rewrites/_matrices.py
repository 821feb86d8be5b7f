"""The type !gpu.mma_matrix, and the ops on it."""

from __future__ import annotations

import re

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Type, Value

LOAD, STORE = "gpu.subgroup_mma_load_matrix", "gpu.subgroup_mma_store_matrix"
CONSTANT, COMPUTE = "gpu.subgroup_mma_constant_matrix", "gpu.subgroup_mma_compute"
ELEMENTWISE = "gpu.subgroup_mma_elementwise"
EXTRACT, INSERT = "gpu.subgroup_mma_extract_thread_local", "gpu.subgroup_mma_insert_thread_local"
# The threads of a subgroup run these together.
COLLECTIVE = (LOAD, STORE, CONSTANT, COMPUTE, ELEMENTWISE)
THREAD_LOCAL = (EXTRACT, INSERT)
OPS = (*COLLECTIVE, *THREAD_LOCAL)
# MLIR has no matrix of bf16. On an op with this attribute, the matrices of f16 hold its bits.
HOLDS_BF16 = "bf16"

# Each kind of gpu.subgroup_mma_elementwise: the arith op that it is, and its number of operands.
KINDS = {
    "addf": ("addf", 2),
    "subf": ("subf", 2),
    "mulf": ("mulf", 2),
    "divf": ("divf", 2),
    "maxf": ("maximumf", 2),
    "minf": ("minimumf", 2),
    "negatef": ("negf", 1),
    "extf": ("extf", 1),
    "truncf": ("truncf", 1),
    "addi": ("addi", 2),
    "subi": ("subi", 2),
    "muli": ("muli", 2),
    "divs": ("divsi", 2),
    "divu": ("divui", 2),
    "negates": ("subi", 1),
}
SPELLING = re.compile(r'!gpu\.mma_matrix<(\d+)x(\d+)x(\w+), "([ABC])Op">')


class Matrix(msgspec.Struct, frozen=True):
    rows: int
    columns: int
    # As the type spells it, such as "ui8".
    element: str
    # "A", "B" or "C".
    role: str

    @classmethod
    def matched(cls, match: re.Match[str]) -> Matrix:
        return cls(int(match[1]), int(match[2]), match[3], match[4])

    @property
    def type(self) -> Type:
        return ir.Type.parse(f'!gpu.mma_matrix<{self.rows}x{self.columns}x{self.element}, "{self.role}Op">')

    @property
    def stored(self) -> Type:
        """The element's type without a sign."""
        return ir.Type.parse(self.element.lstrip("su"))

    @property
    def is_float(self) -> bool:
        return self.element.startswith("f")

    @property
    def is_unsigned(self) -> bool:
        return self.element.startswith("u")

    def numbers(self, op: Op) -> Type:
        """What `op` takes the elements for."""
        return ir.BF16Type.get() if self.element == "f16" and HOLDS_BF16 in op.attributes else self.stored


def matrices_of(op: Op) -> list[Matrix]:
    """Of its operands, and then of its result."""
    matches = (SPELLING.fullmatch(str(value.type)) for value in (*ops.operands(op), *ops.results(op)))
    return [Matrix.matched(match) for match in matches if match]


def values_in(function: Op) -> list[Value]:
    found = []
    for op in ops.walk(function):
        found += ops.results(op)
        found += [value for region in ops.regions(op) for block in region.blocks for value in block.arguments]
    return found


def buffer_and_indices(access: Op) -> tuple[Value, list[Value]]:
    buffer, *indices = ops.operands(access)[1 if access.name == STORE else 0 :]
    return buffer, indices


def cast(source: Value, kind: Type) -> Value:
    """Between an integer with a sign and one without, which are the same in the LLVM dialect."""
    return source if source.type == kind else b.value("builtin.unrealized_conversion_cast", kind, source)
