"""Shorthand for building IR at the current insertion point."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Type, Value

_PREDICATES = {"eq": 0, "ne": 1, "ult": 6}
WORKGROUP_SPACE = "#gpu.address_space<workgroup>"


def integer(width: int) -> Type:
    return ir.IntegerType.get_signless(width)


def index() -> Type:
    return ir.IndexType.get()


def number(value: int, width: int = 64) -> Any:
    return ir.IntegerAttr.get(integer(width), value)


def create(name: str, results: Sequence[Type] = (), operands: Sequence[Value] = (), /, **attributes: Any) -> Op:
    return ir.Operation.create(name, list(results), list(operands), attributes)


def value(name: str, kind: Type, /, *operands: Value, **attributes: Any) -> Value:
    return create(name, [kind], operands, **attributes).results[0]


def constant(content: int, kind: Type) -> Value:
    return value("arith.constant", kind, value=ir.IntegerAttr.get(kind, content))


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
    return value("arith.extui" if kind.width > source.type.width else "arith.trunci", kind, source)


def producer(source: Value) -> Op | None:
    return None if isinstance(source.owner, ir.Block) else source.owner.operation


def constant_of(source: Value) -> int | None:
    op = producer(source)
    return int(ops.attribute(op, "value")) if op is not None and op.name == "arith.constant" else None


def enum_of(op: Op, name: str) -> str:
    """The case of an enum attribute: "xor" for #gpu<shuffle_mode xor>."""
    return str(op.attributes[name]).rstrip(">").replace("<", " ").split()[-1]


def element_type(kind: Type) -> Type:
    return kind.element_type if isinstance(kind, ir.ShapedType) else kind


@contextlib.contextmanager
def before(op: Op) -> Iterator[None]:
    """New ops go before `op` and inherit its place in the source."""
    with ir.InsertionPoint(op), op.location:
        yield


def replace(op: Op, *values: Value) -> None:
    for result, new in zip(op.results, values, strict=True):
        result.replace_all_uses_with(new)
    op.erase()


def per_element(function: Callable[..., Value], operands: Sequence[Value], kind: Type) -> Value:
    """Applies a scalar function to scalars, or to each element of vectors of any rank."""
    if not isinstance(kind, ir.VectorType):
        return function(*operands)
    elements = []
    for position in itertools.product(*map(range, kind.shape)):
        at = ir.DenseI64ArrayAttr.get(list(position))
        scalars = [value("vector.extract", item.type.element_type, item, static_position=at) for item in operands]
        elements.append(function(*scalars))
    return value("vector.from_elements", kind, *elements)


Values = Sequence[Value]


def branch(
    condition: Value, kinds: Sequence[Type], then: Callable[[], Values], otherwise: Callable[[], Values] = tuple
) -> Values:
    op = ir.Operation.create("scf.if", list(kinds), [condition], regions=2)
    for region, build in zip(op.regions, (then, otherwise), strict=True):
        with ir.InsertionPoint(region.blocks.append()):
            create("scf.yield", [], build())
    return list(op.results)


def _block(region: Any, kinds: Sequence[Type]) -> Any:
    return ir.Block.create_at_start(region, list(kinds), [ir.Location.current] * len(kinds))


def counted_loop(start: Value, stop: Value, carried: Values, step: Callable[..., Values]) -> Values:
    kinds = [item.type for item in carried]
    op = ir.Operation.create("scf.for", kinds, [start, stop, constant(1, start.type), *carried], regions=1)
    block = _block(op.regions[0], [start.type, *kinds])
    with ir.InsertionPoint(block):
        create("scf.yield", [], step(*block.arguments))
    return list(op.results)


def while_loop(carried: Values, going: Callable[..., Value], step: Callable[..., Values]) -> Values:
    kinds = [item.type for item in carried]
    op = ir.Operation.create("scf.while", kinds, list(carried), regions=2)
    head, rest = (_block(region, kinds) for region in op.regions)
    with ir.InsertionPoint(head):
        create("scf.condition", [], [going(*head.arguments), *head.arguments])
    with ir.InsertionPoint(rest):
        create("scf.yield", [], step(*rest.arguments))
    return list(op.results)


def workgroup_buffer(module: Op, kind: Type, alignment: int = 16) -> Value:
    """Reserves LDS, as a global of the gpu module."""
    taken = set(map(ops.symbol, ops.children(module)))
    name = next(name for count in itertools.count() if (name := f"__workgroup_{count}") not in taken)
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
