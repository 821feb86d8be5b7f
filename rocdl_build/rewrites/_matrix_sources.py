"""Vectors that come from memory or from a scalar, and transfers, as gpu.subgroup_mma ops.

Each function checks now, raising `Unsuitable`, and returns what builds the ops later.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _matrices as mma
from rocdl_build.rewrites import _storage, _vectors
from rocdl_build.rewrites._matrices import Matrix
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

Builder = Callable[[], Value]

ELEMENTWISE = {f"arith.{name}": kind for kind, (name, _) in mma.KINDS.items() if kind != "negates"}
_ELEMENTS = {"f16": "f16", "bf16": "f16", "f32": "f32", "f64": "f64", "i32": "i32"}
_ORIGINS = {"vector.mask": "under a mask", "arith.constant": "a constant of several values"}
_NO_F64_CONSTANT = "MLIR can fill a matrix only with a constant that f32 holds, not with any f64"


class Unsuitable(Exception):
    """Its text is the cause."""


def matrix_of(vector: Value, role: str = "C", is_turned: bool = False, byte: str = "") -> Matrix:
    """`byte` is "si8" or "ui8" for a factor of i8."""
    shape, element = _vectors.shape_of(vector), str(b.element_type(vector.type))
    name = byte if element == "i8" else _ELEMENTS.get(element)
    if not name or len(shape) != 2:
        raise Unsuitable(f"no matrix can stand for {vector.type}")
    rows, columns = shape[::-1] if is_turned else shape
    return Matrix(rows, columns, name, role)


def marks(*vectors: Value) -> dict[str, ir.Attribute]:
    """For an op on matrices that stand for these."""
    elements = {str(b.element_type(vector.type)) for vector in vectors}
    if {"f16", "bf16"} <= elements:
        raise Unsuitable("it mixes f16 and bf16")
    return {mma.HOLDS_BF16: ir.UnitAttr.get()} if "bf16" in elements else {}


def turns(op: Op) -> bool:
    return op.name == "vector.transpose" and ops.integer_array(op, "permutation") == [1, 0]


def elementwise(op: Op, matrix: Matrix, operands: Sequence[Builder]) -> Builder:
    if "roundingmode" in op.attributes:
        raise Unsuitable(f"{op.name} has a rounding mode")
    attributes = marks(*ops.operands(op), ops.result(op))
    attributes["opType"] = _elementwise_kind(ELEMENTWISE[op.name])
    return at(op, lambda: b.value(mma.ELEMENTWISE, matrix.type, *(build() for build in operands), **attributes))


def at(op: Op, build: Builder) -> Builder:
    """Builds once, just before `op`."""

    @functools.cache
    def placed() -> Value:
        with b.before(op):
            return build()

    return placed


class Sources:
    """A source's matrix is made beside it, so its other uses keep the vector."""

    def __init__(self) -> None:
        self.members: list[Op] = []
        self._builders: dict[tuple[Value, str, bool, str], Builder] = {}
        self._is_source: dict[Value, bool] = {}

    def has(self, vector: Value) -> bool:
        if vector not in self._is_source:
            op = b.producer(vector)
            if op is not None and (op.name in ELEMENTWISE or turns(op)):
                self._is_source[vector] = all(map(self.has, ops.operands(op)))
            else:
                names = ("vector.transfer_read", "vector.broadcast", "arith.constant")
                self._is_source[vector] = op is not None and op.name in names
        return self._is_source[vector]

    def matrix(self, vector: Value, role: str = "C", is_turned: bool = False, byte: str = "") -> Builder:
        key = (vector, role, is_turned, byte)
        if key not in self._builders:
            self._builders[key] = self._planned(*key)
        return self._builders[key]

    def _planned(self, vector: Value, role: str, is_turned: bool, byte: str) -> Builder:
        op, matrix = b.producer(vector), matrix_of(vector, role, is_turned, byte)
        if op is None:
            raise Unsuitable("an operand is an argument of a function, a loop or a block")
        self.members.append(op)
        if turns(op):
            return self.matrix(op.operands[0], role, not is_turned, byte)
        if op.name in ELEMENTWISE:
            return elementwise(op, matrix, [self.matrix(each, role, is_turned, byte) for each in ops.operands(op)])
        dense = op.attributes["value"] if op.name == "arith.constant" else None
        if isinstance(dense, ir.DenseElementsAttr) and dense.is_splat:
            return _splat(op, dense.get_splat_value(), matrix)
        if op.name == "vector.broadcast" and not isinstance(op.operands[0].type, ir.VectorType):
            if matrix.element == "f64":
                raise Unsuitable(_NO_F64_CONSTANT)
            return at(op, lambda: _constant(op.operands[0], matrix))
        read = b.producer(op.operands[0]) if op.name == "vector.broadcast" else op
        if read is None or read.name != "vector.transfer_read":
            origin = _ORIGINS.get(op.name, op.name)
            raise Unsuitable(f"an operand comes from {origin}, not from vector.transfer_read or a scalar")
        access = _Transfer(read, ops.result(read), is_turned)
        return at(read, lambda: b.value(mma.LOAD, matrix.type, *access.place(), **access.attributes))


def store(write: Op, is_turned: bool) -> Callable[[Value], object]:
    access = _Transfer(write, write.operands[0], is_turned)
    return lambda matrix: b.create(mma.STORE, [], [matrix, *access.place()], **access.attributes)


def _splat(op: Op, number: ir.Attribute, matrix: Matrix) -> Builder:
    if matrix.element != "f64":
        return at(op, lambda: _constant(b.value(op.name, number.type, value=number), matrix))
    narrow = ir.FloatAttr.get_f32(ir.FloatAttr(number).value)
    if narrow.value != ir.FloatAttr(number).value:
        raise Unsuitable(_NO_F64_CONSTANT)
    source = _splat(op, narrow, msgspec.structs.replace(matrix, element="f32"))
    return at(op, lambda: b.value(mma.ELEMENTWISE, matrix.type, source(), opType=_elementwise_kind("extf")))


def _elementwise_kind(name: str) -> ir.Attribute:
    return ir.Attribute.parse(f"#gpu<mma_element_wise {name}>")


def _constant(scalar: Value, matrix: Matrix) -> Value:
    if scalar.type != matrix.stored:
        scalar = b.value("arith.bitcast", matrix.stored, scalar)
    return b.value(mma.CONSTANT, matrix.type, mma.cast(scalar, ir.Type.parse(matrix.element)))


class _Transfer:
    def __init__(self, op: Op, vector: Value, is_turned: bool) -> None:
        self._buffer, *rest = ops.operands(op)[0 if op.name == "vector.transfer_read" else 1 :]
        kind = self._buffer.type
        if ops.integer_array(op, "operandSegmentSizes")[-1] or _vectors.mask_around(op) is not None:
            raise Unsuitable(f"{op.name} has a mask")
        if not all(ir.BoolAttr(each).value for each in ir.ArrayAttr(op.attributes["in_bounds"])):
            raise Unsuitable(f"{op.name} may be out of bounds; set its in_bounds if it is not")
        if not isinstance(kind, ir.MemRefType) or kind.element_type != b.element_type(vector.type):
            raise Unsuitable(f"{op.name} is not on a memref of scalars")
        self._indices = rest[: kind.rank]
        strides, shape = _strides(kind), _vectors.shape_of(vector)
        dimensions = _vectors.dimensions_of(op.attributes["permutation_map"])
        # A broadcast repeats what has one element.
        own = [0 if at is None or size == 1 else strides[at] for at, size in zip(dimensions, shape, strict=True)]
        first, second = [0, 0, *own][-2:]
        down, along = (second, first) if is_turned else (first, second)
        if strides[-1:] != [1] or 1 not in (down, along) or ir.ShapedType.get_dynamic_stride_or_offset() in own:
            raise Unsuitable(f"{op.name} needs constant strides, of which the last is 1 and belongs to the vector")
        lead = down if along == 1 else along
        if op.name == "vector.transfer_write" and lead and abs(lead) < shape[own.index(1)]:
            raise Unsuitable(f"the rows of {op.name} overlap")
        self.attributes: dict[str, ir.Attribute] = {"leadDimension": ir.IntegerAttr.get(b.index(), lead)}
        if along != 1:
            self.attributes["transpose"] = ir.UnitAttr.get()

    def place(self) -> list[Value]:
        is_bf16 = isinstance(b.element_type(self._buffer.type), ir.BF16Type)
        return [_storage.viewed_as(self._buffer, ir.F16Type.get()) if is_bf16 else self._buffer, *self._indices]


def _strides(kind: ir.MemRefType) -> list[int]:
    try:
        strides: list[int] = kind.get_strides_and_offset()[0]
    except RuntimeError:
        raise Unsuitable(f"{kind} has no strides") from None
    return strides
