"""Keeps vectors of integers such as i4 and i48, on which the back end can abort, out of arithmetic and calls."""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._bits import Bits, shaped_like
from rocdl_build.rewrites._float_ops import MOVES
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites._storage import is_odd, slot_bits
from rocdl_build.runtime.program import SAME_REGISTER
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Type, Value

_BUILDERS = ("vector.from_elements", "vector.insert")


class OddVectors(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("arith.*", "func.*", *_BUILDERS)

    def apply(self, module: Op) -> None:
        _widen_signatures(module)
        for op in ops.walk(module):
            if op.name in _BUILDERS:
                _hide_elements(op)
            elif op.name.startswith(("arith.", "math.")) and op.name not in MOVES:
                _split(op)


def _is_odd_vector(kind: Type, least_bits: int = 2) -> bool:
    """Vectors of i1 are masks, which LLVM handles well unless they come from a truncation."""
    return isinstance(kind, ir.VectorType) and is_odd(kind) and b.bit_width(kind.element_type) >= least_bits


def _as_passed(kind: Type) -> Type:
    """The calling convention has no rule for a vector whose elements each fill part of two registers."""
    is_between = _is_odd_vector(kind, 33) and b.bit_width(b.element_type(kind)) < 64
    return shaped_like(kind, b.integer(64)) if is_between else kind


def _widen_signatures(module: Op) -> None:
    for op in ops.find(module, "func.func", "func.call", "func.return", "func.constant"):
        if op.name == "func.func":
            _widen_function(op)
        elif op.name == "func.constant":
            if _signature_as_passed(ops.result(op).type) != ops.result(op).type:
                raise Refusal(op, f"a function value cannot have the type {ops.result(op).type}; pass vectors of i64")
        else:
            for number, operand in enumerate(ops.operands(op)):
                if _as_passed(operand.type) != operand.type:
                    with b.before(op):
                        op.operands[number] = Bits.of(operand).resized(64).value
            for result in ops.results(op):
                _widen_value(result, ir.InsertionPoint.after(op))


def _signature_as_passed(kind: Type) -> Type:
    old = ir.FunctionType(kind)
    return ir.FunctionType.get(list(map(_as_passed, old.inputs)), list(map(_as_passed, old.results)))


def _widen_function(function: Op) -> None:
    if ops.is_kernel(function):
        return
    function.attributes["function_type"] = ir.TypeAttr.get(
        _signature_as_passed(ops.attribute(function, "function_type"))
    )
    for argument in ops.body(function).arguments if ops.has_body(function) else ():
        _widen_value(argument, ir.InsertionPoint.at_block_begin(ops.body(function)))


def _widen_value(value: Value, after: ir.InsertionPoint) -> None:
    """Its users get the type that it had."""
    kind = value.type
    if _as_passed(kind) == kind:
        return
    uses = [(use.owner, use.operand_number) for use in value.uses]
    value.set_type(_as_passed(kind))
    with after, value.location:
        narrowed = Bits(value).as_type(b.element_type(kind))
    for user, number in uses:
        user.operands[number] = narrowed


def _split(op: Op) -> None:
    least_bits = 1 if op.name == "arith.trunci" else 2
    if any(_is_odd_vector(each.type, least_bits) for each in ops.operands(op) + ops.results(op)):
        with b.before(op):
            b.replace(op, *(_by_elements(op, number) for number in range(len(ops.results(op)))))


def _by_elements(op: Op, number: int) -> Value:
    """One of its results."""
    kinds = [b.element_type(each.type) for each in ops.results(op)]

    def scalar(*operands: Value) -> Value:
        # Only elements of over 8 bits are in danger on their way out of a vector.
        operands = tuple(_hidden(each) if b.bit_width(each.type, default=0) > 8 else each for each in operands)
        result = ops.results(b.create(op.name, kinds, operands, **ops.attributes(op)))[number]
        return result if op.name == "arith.cmpi" else _hidden(result)

    return b.per_element(scalar, ops.operands(op), ops.results(op)[number].type)


def _hide_elements(op: Op) -> None:
    if _is_odd_vector(ops.result(op).type):
        with b.before(op):
            for number, operand in enumerate(ops.operands(op)):
                if not isinstance(operand.type, ir.VectorType):
                    op.operands[number] = _hidden(operand)


def _hidden(scalar: Value) -> Value:
    """Passed through assembly that has no instruction. Otherwise LLVM would join the scalars into a vector again."""
    if not is_odd(scalar.type) or b.bit_width(scalar.type) > 64:
        return scalar
    word = Bits.of(scalar).resized(max(slot_bits(b.bit_width(scalar.type)), 32)).value
    texts = {"asm_string": ir.StringAttr.get(""), "constraints": ir.StringAttr.get(SAME_REGISTER)}
    return Bits(b.value("llvm.inline_asm", word.type, word, **texts)).as_type(scalar.type)
