"""Marks the ops that MLIR would vectorize or pad wrongly, and has a schedule refused if it comes to one."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _extract_steps
from rocdl_build.spec import shipped
from rocdl_build.worker import lookouts, ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

_STRIDED = "would drop this slice's strides; leave it out of what is vectorized"
_UNEVEN = "can take this index to rise by one along a loop, though it may not; leave this op out of what is vectorized"
_PADDED = "can pad a reduced axis with zeros, which would change this result; tile it, or pad with a neutral value"


@contextlib.contextmanager
def watched(script: Op, top: Op) -> Iterator[None]:
    facts = shipped.mlir_facts()["transforms"]
    vectorizers = ops.find(script, *facts["vectorize"])
    padders = list(filter(_pads_with_zeros, ops.find(script, *facts["pad"], *facts["promote"])))
    hazards: dict[str, tuple[list[Op], Callable[[Op], list[Op]], str]] = {
        "rocdl_build.strided": (vectorizers, _strided_slices, _STRIDED),
        "rocdl_build.uneven": (vectorizers, _extract_steps.uneven_extracts, _UNEVEN),
        "rocdl_build.changed_by_zeros": (padders, _totals_that_zeros_change, _PADDED),
    }
    for mark, (transforms, find_ops, cause) in hazards.items():
        # A mark is copied with its op, so the tiles have it too.
        for op in find_ops(top) if transforms else ():
            op.attributes[mark] = ir.UnitAttr.get()
        for transform in transforms:
            lookouts.add(transform, f"attributes {{{mark}}}", cause)
    yield
    for op in ops.walk(top) if vectorizers or padders else ():
        for mark in hazards:
            if mark in op.attributes:
                del op.attributes[mark]


def _strided_slices(top: Op) -> list[Op]:
    def is_strided(op: Op) -> bool:
        axes = zip(ops.integer_array(op, "static_sizes"), ops.integer_array(op, "static_strides"), strict=True)
        return any(size != 1 and stride != 1 for size, stride in axes)

    return list(filter(is_strided, ops.find(top, "tensor.insert_slice")))


def _pads_with_zeros(transform: Op) -> bool:
    given = ops.attributes(transform)
    if transform.name in shipped.mlir_facts()["transforms"]["promote"]:
        return "use_full_tiles_by_default" in given or "true" in str(given.get("use_full_tile_buffers"))
    values = ir.ArrayAttr(given["padding_values"]) if "padding_values" in given else ()
    return all(isinstance(value, ir.FloatAttr | ir.IntegerAttr) and value.value == 0 for value in values)


def _totals_that_zeros_change(top: Op) -> list[Op]:
    """The op that makes each, since that one outlasts fusion."""
    found = []
    for end in ops.find(top, "linalg.yield"):
        holder, totals = ops.parent(end), ops.operands(end)
        arguments: list[Value] = list(end.block.arguments)
        inputs, outputs = arguments[: -len(totals)], arguments[-len(totals) :]
        if holder.name == "linalg.generic":
            reduces = "reduction" in str(holder.attributes["iterator_types"])
        else:
            reduces = any(list(output.uses) for output in outputs)
        for total, output in zip(totals, outputs, strict=True) if reduces else ():
            if not _is_sum_of_products(total, output, set(inputs)):
                found.append(maker if (maker := b.producer(total)) and ops.is_inside(maker, holder) else end)
    return found


def _is_sum_of_products(total: Value, output: Value, inputs: set[Value]) -> bool:
    """With every input a factor, since any one of them may be all that is padded."""
    maker = b.producer(total)
    if maker is None or maker.name not in shipped.mlir_facts()["transforms"]["ignore-zero"]:
        return False
    terms = [operand for operand in ops.operands(maker) if operand != output]
    return len(terms) == 1 and inputs <= _factors(terms[0])


def _factors(term: Value) -> set[Value]:
    maker = b.producer(term)
    if maker is None or maker.name not in shipped.mlir_facts()["transforms"]["keep-zero"]:
        return {term}
    return {factor for operand in ops.operands(maker) for factor in _factors(operand)}
