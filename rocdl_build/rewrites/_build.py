"""Shorthand for building IR at the current insertion point."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence

from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Type, Value

Values = Sequence[Value]

_PREDICATES = {"eq": 0, "ne": 1, "slt": 2, "ult": 6}
WORKGROUP_SPACE = "#gpu.address_space<workgroup>"


def integer(width: int) -> Type:
    return ir.IntegerType.get_signless(width)


def index() -> Type:
    return ir.IndexType.get()


def number(value: int, width: int = 64) -> ir.IntegerAttr:
    return ir.IntegerAttr.get(integer(width), value)


def create(
    name: str, results: Sequence[Type] = (), operands: Sequence[Value] = (), /, **attributes: ir.Attribute
) -> Op:
    return ir.Operation.create(name, list(results), list(operands), attributes)


def value(name: str, kind: Type, /, *operands: Value, **attributes: ir.Attribute) -> Value:
    return ops.result(create(name, [kind], operands, **attributes))


def constant(content: int, kind: Type) -> Value:
    return value("arith.constant", kind, value=ir.IntegerAttr.get(kind, content))


def mixed_indices(static: Sequence[int], dynamic: Values) -> list[Value]:
    """One index for each of `static`. `dynamic` fills its gaps, in order."""
    given = iter(dynamic)
    return [next(given) if ir.ShapedType.is_dynamic_size(each) else constant(each, index()) for each in static]


def _like(other: Value | int, model: Value) -> Value:
    return constant(other, model.type) if isinstance(other, int) else other


def arith(name: str, left: Value, right: Value | int) -> Value:
    return value(f"arith.{name}", left.type, left, _like(right, left))


def compare(predicate: str, left: Value, right: Value | int) -> Value:
    return value("arith.cmpi", integer(1), left, _like(right, left), predicate=number(_PREDICATES[predicate]))


def select(condition: Value, chosen: Value, otherwise: Value) -> Value:
    return value("arith.select", chosen.type, condition, chosen, otherwise)


def poison(kind: Type) -> Value:
    return value("ub.poison", kind)


def resize(source: Value, kind: Type) -> Value:
    """Converts between integer types and index, without sign."""
    if source.type == kind:
        return source
    if index() in (source.type, kind):
        return value("arith.index_castui", kind, source)
    widens = bit_width(kind) > bit_width(source.type)
    return value("arith.extui" if widens else "arith.trunci", kind, source)


def producer(source: Value) -> Op | None:
    return None if isinstance(source.owner, ir.Block) else source.owner.operation


def constant_of(source: Value) -> int | None:
    """The number, with its sign, if the integer `source` is a constant."""
    op = producer(source)
    if op is None or op.name != "arith.constant":
        return None
    return ops.integer_attribute(op, "value")


def enum_of(op: Op, name: str) -> str:
    """The case of an enum attribute: "xor" for #gpu<shuffle_mode xor>."""
    return str(op.attributes[name]).rstrip(">").replace("<", " ").split()[-1]


def element_type(kind: Type) -> Type:
    return kind.element_type if isinstance(kind, ir.ShapedType) else kind


def is_workgroup_memory(kind: Type) -> bool:
    space = kind.memory_space if isinstance(kind, ir.MemRefType | ir.UnrankedMemRefType) else None
    return str(space) in (WORKGROUP_SPACE, "3 : i64", "3 : i32")


def is_row_major(kind: Type) -> bool:
    """Whether a memref has the default layout."""
    memref = ir.MemRefType(kind)
    return bool(memref.layout == ir.AffineMapAttr.get(ir.AffineMap.get_identity(memref.rank)))


def bit_width(kind: Type, default: int | None = None) -> int:
    """Only integers and floats have one. Other types, such as index, need a default."""
    if isinstance(kind, ir.IntegerType | ir.FloatType):
        return kind.width
    if default is None:
        raise TypeError(f"{kind} has no fixed width")
    return default


@contextlib.contextmanager
def before(op: Op) -> Iterator[None]:
    """New ops go before `op` and inherit its place in the source."""
    with ir.InsertionPoint(op), op.location:
        yield


@contextlib.contextmanager
def after(op: Op) -> Iterator[None]:
    with ir.InsertionPoint.after(op), op.location:
        yield


def replace(op: Op, *values: Value) -> None:
    for result, new in zip(ops.results(op), values, strict=True):
        result.replace_all_uses_with(new)
    op.erase()


def replace_inside(old: Value, new: Value, holder: Op) -> None:
    for use in list(old.uses):
        if ops.is_inside(use.owner.operation, holder):
            use.owner.operation.operands[use.operand_number] = new


def replace_outside(old: Value, new: Value, holder: Op) -> None:
    for use in list(old.uses):
        if not ops.is_inside(use.owner.operation, holder):
            use.owner.operation.operands[use.operand_number] = new


def taken_from_outside(holder: Op) -> list[Value]:
    """The values that an op or its regions use and do not make, in the order of their first use."""
    members = ops.walk(holder)
    own = {result for op in members for result in ops.results(op)}
    own |= {value for op in members for region in ops.regions(op) for block in region for value in block.arguments}
    return list(dict.fromkeys(value for op in members for value in ops.operands(op) if value not in own))


def previous(op: Op) -> Op:
    """The op that was last built before `op`."""
    members = [member.operation for member in op.block.operations]
    earlier: Op = members[members.index(op) - 1]
    return earlier


def per_element(function: Callable[..., Value], operands: Sequence[Value], kind: Type) -> Value:
    """Applies a scalar function to scalars, or to each element of vectors of any rank."""
    if not isinstance(kind, ir.VectorType):
        return function(*operands)
    elements = []
    for position in itertools.product(*map(range, kind.shape)):
        at = ir.DenseI64ArrayAttr.get(list(position))
        scalars = [value("vector.extract", element_type(item.type), item, static_position=at) for item in operands]
        elements.append(function(*scalars))
    return value("vector.from_elements", kind, *elements)


def branch(
    condition: Value, kinds: Sequence[Type], then: Callable[[], Values], otherwise: Callable[[], Values] = tuple
) -> Values:
    op = ir.Operation.create("scf.if", list(kinds), [condition], regions=2)
    for region, build in zip(ops.regions(op), (then, otherwise), strict=True):
        with ir.InsertionPoint(region.blocks.append()):
            create("scf.yield", [], build())
    return ops.results(op)


def add_block(op: Op, region: int, kinds: Sequence[Type]) -> ir.Block:
    """Gives an empty region of `op` its block, whose arguments inherit the op's place in the source."""
    return ir.Block.create_at_start(ops.regions(op)[region], list(kinds), [op.location for _ in kinds])


def copy_block(block: ir.Block, arguments: Values, known: Mapping[Value, Value] | None = None) -> list[Value]:
    """Builds a copy of its ops for these arguments, and gives what its terminator would get.

    An op of any depth whose one result is `known` is left out.
    """
    copies: dict[Value, Value] = {**dict(zip(block.arguments, arguments, strict=True)), **(known or {})}
    *members, end = (op.operation for op in block.operations)
    for original in members:
        if not copies.keys().isdisjoint(ops.results(original)):
            continue
        copy = original.clone(ip=ir.InsertionPoint.current).operation
        for model, op in zip(ops.walk(original), ops.walk(copy), strict=True):
            for position, operand in enumerate(ops.operands(op)):
                op.operands[position] = copies.get(operand, operand)
            if not copies.keys().isdisjoint(ops.results(model)):
                ops.result(op).replace_all_uses_with(copies[ops.result(model)])
                op.erase()
        copies.update(zip(ops.results(original), ops.results(copy), strict=True))
    return [copies.get(operand, operand) for operand in ops.operands(end)]


def counted_loop(
    start: Value, stop: Value, carried: Values, step: Callable[..., Values], stride: Value | int = 1
) -> Values:
    kinds = [item.type for item in carried]
    op = ir.Operation.create("scf.for", kinds, [start, stop, _like(stride, start), *carried], regions=1)
    block = add_block(op, 0, [start.type, *kinds])
    with ir.InsertionPoint(block):
        create("scf.yield", [], step(*block.arguments))
    return ops.results(op)


def while_loop(carried: Values, going: Callable[..., Value], step: Callable[..., Values]) -> Values:
    kinds = [item.type for item in carried]
    op = ir.Operation.create("scf.while", kinds, list(carried), regions=2)
    head, rest = add_block(op, 0, kinds), add_block(op, 1, kinds)
    with ir.InsertionPoint(head):
        create("scf.condition", [], [going(*head.arguments), *head.arguments])
    with ir.InsertionPoint(rest):
        create("scf.yield", [], step(*rest.arguments))
    return ops.results(op)


def allocate(kind: Type) -> Value:
    """A memref of static shape."""
    return value("memref.alloc", kind, operandSegmentSizes=ir.DenseI32ArrayAttr.get([0, 0]))


def load(buffer: Value, *indices: Value) -> Value:
    return value("memref.load", element_type(buffer.type), buffer, *indices)


def reinterpreted(
    source: Value, kind: ir.MemRefType, *, offsets: Values = (), sizes: Values = (), strides: Values = ()
) -> Value:
    """`kind`, at the aligned pointer of `source`. The values are for what `kind` leaves dynamic."""
    static_strides, static_offset = kind.get_strides_and_offset()
    return value(
        "memref.reinterpret_cast",
        kind,
        *(source, *offsets, *sizes, *strides),
        static_offsets=ir.DenseI64ArrayAttr.get([static_offset]),
        static_sizes=ir.DenseI64ArrayAttr.get(kind.shape),
        static_strides=ir.DenseI64ArrayAttr.get(static_strides),
        operandSegmentSizes=ir.DenseI32ArrayAttr.get([1, len(offsets), len(sizes), len(strides)]),
    )


def unranked(buffer: Value) -> Value:
    if isinstance(buffer.type, ir.UnrankedMemRefType):
        return buffer
    kind = ir.MemRefType(buffer.type)
    return value("memref.cast", ir.UnrankedMemRefType.get(kind.element_type, kind.memory_space), buffer)


def workgroup_buffer(module: Op, kind: Type, alignment: int = 16) -> Value:
    """Reserves LDS, as a global of the gpu module."""
    taken = set(map(ops.symbol, ops.children(module)))
    candidates = (f"__workgroup_{count}" for count in itertools.count())
    name = next(candidate for candidate in candidates if candidate not in taken)
    with ir.InsertionPoint.at_block_begin(ops.body(module)):
        create(
            "memref.global",
            sym_name=ir.StringAttr.get(name),
            sym_visibility=ir.StringAttr.get("private"),
            type=ir.TypeAttr.get(kind),
            initial_value=ir.UnitAttr.get(),
            alignment=number(alignment),
        )
    return value("memref.get_global", kind, name=ir.FlatSymbolRefAttr.get(name))
