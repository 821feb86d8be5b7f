"""A buffer resource must cover its memref, and its offsets have 32 bits.

A memref that is too large is refused if its size is static, and traps if it is not.
"""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _accesses
from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._forms import SpeltType
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites.trap_on_assert import TrapOnAssert
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Type, Value

_CAST = "amdgpu.fat_raw_buffer_cast"
_SEGMENTS = "operandSegmentSizes"
_OFFSETS = 2**32
_WAY_OUT = "pass a memref.subview of under 4 GiB (with resetOffset, for a cast), or use the memref itself"


class BufferRanges(Rewrite, frozen=True):
    index_bitwidth: int
    # The chip's capabilities.
    has: tuple[str, ...]

    def triggers(self) -> Sequence[str]:
        return (_CAST, "amdgpu.raw_buffer_*")

    @property
    def _most(self) -> int:
        return _OFFSETS if "wide-buffer-size" in self.has else _OFFSETS - 1

    def apply(self, module: Op) -> None:
        names = ops.matching((op.name for op in ops.walk(module)), self.triggers())
        for op in ops.find(module, *names):
            _require_global_memory(op)
            with b.before(op):
                if op.name == _CAST:
                    self._cast(op)
                else:
                    self._access(op)
        TrapOnAssert().apply(module)

    def _access(self, op: Op) -> None:
        memref = next(operand for operand in ops.operands(op) if isinstance(operand.type, ir.MemRefType))
        element = b.element_type(memref.type)
        if self._stride(element) * 8 != _upstream_bits(element):
            cause = f"{op.name} cannot address a memref of {element}"
            raise Refusal(op, f"{cause}; use memref or vector ops on the result of {_CAST}")
        self._require_fit(op, self._extent(op, memref, with_offset=False))
        if _may_overlap(ir.MemRefType(_uncast(memref).type)):
            _add_covering_dimension(op, memref)

    def _cast(self, op: Op) -> None:
        source, *others = ops.operands(op)
        _, has_size, has_swizzle = ops.integer_array(op, _SEGMENTS)
        extent = self._extent(op, source, with_offset="resetOffset" not in op.attributes)
        if has_size:
            given = others.pop(0)
            constant = b.constant_of(given)
            wanted = given if constant is None else constant % 2**64
            size = _least(wanted, self._most)
            # Where either fits, no valid access needs a larger offset.
            if not any(isinstance(each, int) and each <= self._most for each in (wanted, extent)):
                self._require_fit(op, _least(wanted, extent))
        else:
            self._require_fit(op, extent)
            if "wide-buffer-size" in self.has and not ops.attribute(op, "boundsCheck", default=True):
                return  # there, the size is what turns the check off
            size = extent
        attributes = ops.attributes(op) | {_SEGMENTS: ir.DenseI32ArrayAttr.get([1, 1, has_swizzle])}
        b.replace(op, b.value(_CAST, ops.result(op).type, source, _value(size), *others, **attributes))

    def _require_fit(self, op: Op, size: Value | int) -> None:
        if not isinstance(size, int):
            message = ir.StringAttr.get(f"the memref of {op.name} is too large for a buffer resource; {_WAY_OUT}")
            b.create("cf.assert", [], [b.compare("ult", size, self._most + 1)], msg=message)
        elif size > self._most:
            raise Refusal(op, f"{op.name} spans {size} bytes, and a buffer resource at most {self._most}; {_WAY_OUT}")

    def _stride(self, element: Type) -> int:
        """The bytes from one element to the next."""
        bits = SpeltType(element).bits
        if b.element_type(element) == b.index():
            bits = bits * self.index_bitwidth // 64
        return _power_of_two(-(-bits // 8))

    def _extent(self, op: Op, memref: Value, with_offset: bool) -> Value | int:
        """In bytes, as the op defines it: by the largest product of a size and its stride. Or to the last element."""
        kind = ir.MemRefType(memref.type)
        try:
            strides, offset = kind.get_strides_and_offset()
        except RuntimeError:
            raise Refusal(op, f"{op.name} needs a memref with a strided layout; copy it into one") from None
        dynamic = ir.ShapedType.get_dynamic_stride_or_offset()
        if not with_offset and any(dynamic < stride < 0 for stride in strides):
            way_out = "cast without resetOffset" if op.name == _CAST else f"use memref ops on the result of {_CAST}"
            raise Refusal(op, f"{op.name} cannot reach below its base by a negative stride; {way_out}")
        if not with_offset:
            kind, offset = ir.MemRefType(_uncast(memref).type), 0
        element = self._stride(kind.element_type)
        if _is_static(kind) and offset != dynamic:
            return (offset + max(_largest_product(kind), _reach(kind))) * element
        return b.arith("muli", _dynamic_extent(memref, with_offset), element)


def _require_global_memory(op: Op) -> None:
    (memref,) = _accesses.memrefs(ops.operands(op))
    for origin in _accesses.origins(memref):
        if b.is_workgroup_memory(origin.type) or _accesses.is_private(origin):
            raise Refusal(op, f"{op.name} reaches only global memory; use memref or vector ops on this buffer")


def _uncast(memref: Value) -> Value:
    """With the static sizes that buffer-views has hidden."""
    producer = b.producer(memref)
    if producer is None or producer.name != "memref.cast":
        return memref
    source = ops.operands(producer)[0]
    return source if isinstance(source.type, ir.MemRefType) and _is_static(source.type) else memref


def _is_static(kind: ir.MemRefType) -> bool:
    return kind.has_static_shape and ir.ShapedType.get_dynamic_stride_or_offset() not in _strides(kind)


def _strides(kind: ir.MemRefType) -> list[int]:
    return kind.get_strides_and_offset()[0]


def _largest_product(kind: ir.MemRefType) -> int:
    return max((size * abs(stride) for size, stride in zip(kind.shape, _strides(kind), strict=True)), default=1)


def _reach(kind: ir.MemRefType) -> int:
    """The elements from the first to the highest."""
    steps = ((size - 1) * max(stride, 0) for size, stride in zip(kind.shape, _strides(kind), strict=True))
    return 0 if 0 in kind.shape else 1 + sum(steps)


def _may_overlap(kind: ir.MemRefType) -> bool:
    """Whether it can reach past the largest product, as a broadcast or a sliding window does."""
    if _is_static(kind):
        return _reach(kind) > _largest_product(kind)
    return not (_has_default_layout(kind) or (kind.rank == 1 and _strides(kind)[0] > 0))


def _has_default_layout(kind: ir.MemRefType) -> bool:
    return kind == ir.MemRefType.get(kind.shape, kind.element_type, memory_space=kind.memory_space)


def _metadata(memref: Value) -> b.Values:
    """The base, the offset, the sizes and the strides."""
    kind = ir.MemRefType(memref.type)
    base = ir.MemRefType.get([], kind.element_type, memory_space=kind.memory_space)
    return ops.results(
        b.create("memref.extract_strided_metadata", [base, *[b.index()] * (1 + 2 * kind.rank)], [memref])
    )


def _add_covering_dimension(op: Op, memref: Value) -> None:
    """The op takes no size. So its memref gets a first dimension of 1, whose stride is the whole extent."""
    kind, dynamic = ir.MemRefType(memref.type), ir.ShapedType.get_dynamic_stride_or_offset()
    base, offset, *numbers = _metadata(memref)
    extent = b.value("arith.index_cast", b.index(), _dynamic_extent(memref, with_offset=False))
    unknown = [dynamic] * (kind.rank + 1)
    covering = b.reinterpreted(
        base,
        ir.MemRefType.get(unknown, kind.element_type, ir.StridedLayoutAttr.get(dynamic, unknown), kind.memory_space),
        offsets=[offset],
        sizes=[b.constant(1, b.index()), *numbers[: kind.rank]],
        strides=[extent, *numbers[kind.rank :]],
    )
    operands, segments = ops.operands(op), ops.integer_array(op, _SEGMENTS)
    position = operands.index(memref)
    operands[position : position + 1] = covering, b.constant(0, b.integer(32))
    segments[position + 1] += 1
    attributes = ops.attributes(op) | {_SEGMENTS: ir.DenseI32ArrayAttr.get(segments)}
    b.replace(op, *ops.results(b.create(op.name, list(op.results.types), operands, **attributes)))


def _dynamic_extent(memref: Value, with_offset: bool) -> Value:
    """In elements."""
    kind = ir.MemRefType(memref.type)
    offset, *numbers = (b.value("arith.index_cast", b.integer(64), each) for each in _metadata(memref)[1:])
    sizes, strides = numbers[: kind.rank], numbers[kind.rank :]
    extent = _value(0 if kind.rank else 1)
    for size, stride in zip(sizes, strides, strict=True):
        # From the start of the allocation, a negative stride stays in range. From the first element it traps.
        step = b.arith("maxsi", stride, b.arith("subi", _value(0), stride)) if with_offset else stride
        extent = b.arith("maxui", extent, b.arith("muli", size, step))
    if _may_overlap(kind):
        extent = b.arith("maxui", extent, _dynamic_reach(sizes, strides))
    return b.arith("addi", extent, offset) if with_offset else extent


def _dynamic_reach(sizes: b.Values, strides: b.Values) -> Value:
    reach = _value(1)
    for size, stride in zip(sizes, strides, strict=True):
        reach = b.arith("addi", reach, b.arith("muli", b.arith("subi", size, 1), b.arith("maxsi", stride, 0)))
    for size in sizes:
        reach = b.select(b.compare("eq", size, 0), size, reach)
    return reach


def _upstream_bits(element: Type) -> int:
    """What upstream takes for the distance between elements."""
    if isinstance(element, ir.VectorType):
        return _power_of_two(SpeltType(element).length) * SpeltType(element).element_bits
    return SpeltType(element).bits


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def _value(number: Value | int) -> Value:
    return b.constant(min(number, 2**63 - 1), b.integer(64)) if isinstance(number, int) else number


def _least(first: Value | int, second: Value | int) -> Value | int:
    if isinstance(first, int) and isinstance(second, int):
        return min(first, second)
    return b.arith("minui", _value(first), _value(second))
