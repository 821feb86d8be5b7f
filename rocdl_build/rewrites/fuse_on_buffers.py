"""Makes one linalg.generic of two elementwise ones on buffers that follow each other. MLIR fuses only on tensors."""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _accesses, _effects, _flow, _host, _parallel
from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._generic import Generic
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

# An operand, and its indexing map.
_Use = tuple[Value, ir.AffineMap]


class FuseOnBuffers(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("linalg.generic",)

    def apply(self, top: Op) -> None:
        for block in dict.fromkeys(op.block for op in _host.find(top, "linalg.generic")):
            # The last generic op, for as long as it could wait.
            waiting = None
            for op in [each.operation for each in block.operations]:
                if op.name == "linalg.generic" and not ops.results(op):
                    own = Generic(op)
                    waiting = _fuse(waiting, own) if waiting and _can_fuse(waiting, own) else own
                elif op.name == "memref.dealloc" or ops.regions(op) or _parallel.touches_memory(op):
                    waiting = None


def _uses(generic: Generic) -> list[_Use]:
    return list(zip(ops.operands(generic.op), generic.maps, strict=True))


def _written(generic: Generic) -> list[_Use]:
    return _uses(generic)[len(generic.inputs) :]


def _can_fuse(first: Generic, second: Generic) -> bool:
    if not (first.is_elementwise and second.is_elementwise):
        return False
    # Their loops have the same sizes if a buffer has them all.
    has_same_loops = any(use in _uses(second) for use in _written(first))
    return has_same_loops and _stays_in_its_place(first, second) and _stays_in_its_place(second, first)


def _stays_in_its_place(writer: Generic, other: Generic) -> bool:
    """Whether, of what one writes, the other touches only the element of the same iteration."""
    body = _effects.with_callees(other.op, ops.enclosing(other.op, "builtin.module"))[1:]
    in_body = [operand for op in body for operand in ops.operands(op)]
    for use in _written(writer):
        touched = [each[0] for each in _uses(other) if each != use] + in_body
        if _accesses.shares(touched, set(_accesses.origins(use[0]))):
            return False
    return True


def _fuse(first: Generic, second: Generic) -> Generic:
    uses: list[_Use] = []
    for use in _uses(first) + _uses(second):
        if use not in uses:
            uses.append(use)
    passing = [use for use in _written(first) if _only_passes(use, first, second)]
    outputs = [use for use in uses if use in _written(first) + _written(second) and use not in passing]
    inputs = [use for use in uses if use not in outputs + passing]
    places = inputs + outputs + passing

    def body(*arguments: Value) -> b.Values:
        # Nothing reads the old value of what only passes, so any value can stand for it.
        elements = [*arguments, *(b.poison(b.element_type(buffer.type)) for buffer, _ in passing)]
        for generic in (first, second):
            results = b.copy_block(ops.body(generic.op), [elements[places.index(use)] for use in _uses(generic)])
            for use, result in zip(_written(generic), results, strict=True):
                elements[places.index(use)] = result
        return [elements[places.index(use)] for use in outputs]

    with b.before(second.op):
        operands, maps = [buffer for buffer, _ in inputs + outputs], [each for _, each in inputs + outputs]
        fused = Generic.elementwise(operands[: len(inputs)], operands[len(inputs) :], maps, body)
    first.op.erase()
    second.op.erase()
    return fused


def _only_passes(use: _Use, first: Generic, second: Generic) -> bool:
    """Whether it is a buffer that does nothing but take a value from one to the other."""
    buffer, maker = use[0], b.producer(use[0])
    is_read = any(each == use and list(old.uses) for each, old in zip(_uses(first), first.arguments, strict=True))
    others = [user for user in _flow.users(buffer) if user not in (first.op, second.op)]
    is_unseen = maker is not None and maker.name == "memref.alloc" and all(op.name == "memref.dealloc" for op in others)
    return is_unseen and not is_read and use not in _written(second)
