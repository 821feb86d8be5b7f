"""Promotes the arguments of gpu.printf as C does, and stops at those that do not fit the format."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._bits import Bits
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Value
from rocdl_build.worker.warning import warn

_CONVERSION = re.compile(r"%[-+ #0']*(?:\*|\d*)(?:\.(?:\*|\d*))?(?:hh|h|ll|l|z|j|t)?(.?)", re.DOTALL)
_SIGNED, _UNSIGNED, _FLOAT = "di", "uoxXcp", "aAeEfFgG"
# The runtime gets each argument in a word of this many bits.
_WORD = 64


class PrintfArguments(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("gpu.printf",)

    def apply(self, module: Op) -> None:
        for op in ops.find(module, "gpu.printf"):
            conversions, arguments = list(_conversions(op)), ops.operands(op)
            if len(conversions) > len(arguments):
                counts = f"takes {len(conversions)} arguments, and has {len(arguments)}"
                raise Refusal(op, f"the format of gpu.printf {counts}; write %% for a percent sign")
            if len(conversions) < len(arguments):
                warn(op, f"the format of gpu.printf takes only {len(conversions)} of its {len(arguments)} arguments")
            with b.before(op):
                promoted = [_promoted(op, *pair) for pair in zip(conversions, arguments, strict=False)]
                b.create("gpu.printf", [], promoted, **ops.attributes(op))
            op.erase()


def _conversions(op: Op) -> Iterator[str]:
    """One for each argument that the format takes."""
    text = ir.StringAttr(op.attributes["format"]).value_bytes.partition(b"\0")[0].decode("utf-8", "replace")
    for match in _CONVERSION.finditer(text):
        if match[0] == "%%":
            continue
        if not match[1] or match[1] not in _SIGNED + _UNSIGNED + _FLOAT:
            raise Refusal(op, f"gpu.printf prints only numbers, and has no {match[0]!r}; write %% for a percent sign")
        yield from ["%d"] * match[0].count("*")
        yield match[0]


def _promoted(op: Op, conversion: str, argument: Value) -> Value:
    kind = argument.type
    if b.bit_width(kind, default=_WORD) > _WORD:
        raise Refusal(op, f"gpu.printf cannot print {kind}, which has over {_WORD} bits; print it in parts")
    if isinstance(kind, ir.F64Type) and re.search("l[xX]", conversion):
        return argument  # a way to see its bits
    if isinstance(kind, ir.FloatType) != (conversion[-1] in _FLOAT):
        fitting = "%f, %e or %g" if isinstance(kind, ir.FloatType) else "%d, %u or %x"
        raise Refusal(op, f"{conversion} of gpu.printf does not fit its {kind} argument; use {fitting}")
    if isinstance(kind, ir.FloatType):
        return argument if kind.width == _WORD else b.value("arith.extf", ir.F64Type.get(), argument)
    is_signed = conversion[-1] in _SIGNED
    if not isinstance(kind, ir.IntegerType):
        return b.value("arith.index_cast" if is_signed else "arith.index_castui", b.integer(_WORD), argument)
    if kind.width > 32 and not re.search("[lzjthcp]", conversion):
        warn(op, f"{conversion} of gpu.printf prints only 32 bits of its {kind} argument; use %l{conversion[-1]}")
    # An i1 is C's bool.
    return Bits.of(argument).resized(_WORD, is_signed and kind.width > 1 and not kind.is_unsigned).value
