"""Copies a tensor that a loop yields, if its buffer may be another's and it is no update of the one that it replaces.

Bufferization lets the next trip update it in place. It misses a buffer that is yielded twice, and in an scf.while
also one from outside the loop.
"""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _effects, _host, _tensors
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value


class CarriedTensors(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return _host.SERIAL_LOOPS

    def apply(self, top: Op) -> None:
        for loop in ops.find(top, *_host.SERIAL_LOOPS):
            (end,) = ops.children(loop, "scf.yield")
            for position, tensor in enumerate(ops.operands(end)):
                if isinstance(tensor.type, ir.RankedTensorType) and _needs_copy(end, position):
                    with b.before(end):
                        end.operands[position] = ops.result(_tensors.copy_of(tensor))


def _needs_copy(end: Op, position: int) -> bool:
    is_while, others = ops.parent(end).name == "scf.while", ops.operands(end)
    # An scf.for's first argument is its index.
    given: Sequence[Value] = list(end.block.arguments)[0 if is_while else 1 :]
    own = _origins([others.pop(position)], end.block)
    if own == set(given[position : position + 1]):
        return False
    return is_while or not own.isdisjoint(_origins(others, end.block))


def _origins(values: Sequence[Value], body: ir.Block) -> set[Value]:
    """The tensors whose buffers these may be in, as far back as the start of the loop's trip."""
    seen, found, waiting = set(), set(), list(values)
    while waiting:
        tensor = waiting.pop()
        if tensor in seen or not _tensors.is_tensor(tensor):
            continue
        seen.add(tensor)
        maker = b.producer(tensor)
        if maker is None or not ops.is_inside(maker, body.owner.operation):
            found.add(tensor)
        elif updated := _updated(maker, ops.results(maker).index(tensor)):
            waiting += updated
        else:
            found.update(ops.results(maker))
            waiting += [] if _effects.is_in(maker, "tensors.new") else b.taken_from_outside(maker)
    return found


def _updated(maker: Op, position: int) -> list[Value]:
    """The tensors of which that result is one, or an update. Empty if it is anything else."""
    if maker.name == "scf.if":
        return [ops.operands(end)[position] for end in ops.children(maker, "scf.yield")]
    if maker.name == "scf.while":
        return list(filter(_tensors.is_tensor, ops.operands(maker)[position : position + 1]))
    if not _effects.is_in(maker, "tensors.updates"):
        return []
    from_the_end = sum(map(_tensors.is_tensor, ops.results(maker)[position:]))
    return [list(filter(_tensors.is_tensor, ops.operands(maker)))[-from_the_end]]
