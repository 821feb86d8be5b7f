"""Conversions between floats, and from and to integers, for any types. Narrow inputs take every value."""

import functools
from fractions import Fraction

import numpy as np
from ops.rows._elementwise import Case, bits_of, doubles, dtype_of, every_value, floats, table
from ops.rows._exact import MODES, SCALE, all_rounded, hard_cases, rounded


def conversions(source, targets, modes=MODES):
    for target in targets:
        types = f": <{source}> to <{target}>"
        if bits_of(target) > bits_of(source):
            yield Case(f"%r = arith.extf %{source} {types}", target, of(source, target, MODES[0]))
        elif target != source:
            name = "truncf" if bits_of(target) < bits_of(source) else "convertf"
            for mode in modes:
                spelled = "" if mode == MODES[0] and source != "f32" else mode
                yield Case(f"%r = arith.{name} %{source} {spelled} {types}", target, of(source, target, mode))


def of(source, target, mode):
    def expected(values):
        exact = doubles(all_rounded(values, target, mode))
        # ml_dtypes itself rounds a double twice.
        if mode == MODES[0] and source != "f64":
            np.testing.assert_array_equal(exact, doubles(values.astype(np.float32).astype(dtype_of(target))))
        return exact

    return expected


def between(sources, targets, modes=MODES, **more):
    inputs = {source: (source, functools.partial(hard_cases, source, *targets)) for source in sources}
    cases = [case for source in sources for case in conversions(source, targets, modes)]
    vectors = "; vectors" if more.get("shapes") else ""
    rounding = "every rounding mode" if modes == MODES else ", ".join(modes)
    return table(f"{', '.join(sources)} to {', '.join(targets)}; {rounding}{vectors}", inputs, cases, **more)


def near_ties(bits):
    """Integers that are just off a tie of bf16, f32 or f64, by less than the next wider float can hold."""
    ties = [2**top + 2 ** (top - kept) for top in (bits - 2, bits // 2) for kept in (1, 8, 24, 53) if kept < top]
    numbers = [0, 1, 3, 5, 7, 2 ** (bits - 1), *(tie + off for tie in ties for off in (-1, 0, 1))]
    return np.array([sign * number % 2**bits for number in numbers for sign in (1, -1)], dtype_of(f"i{bits}"))


def from_integers(bits, target, through=None):
    for name, top in (("sitofp", 2**bits), ("uitofp", 0)):

        def expected(whole, top=top):
            numbers = [Fraction(x - top * (x >> bits - 1)) or 0.0 for x in whole.tolist()]
            numbers = [rounded(x, through, MODES[0]) for x in numbers] if through else numbers
            return [rounded(x, target, MODES[0]) for x in numbers]

        text = f"%r = arith.{name} %i{bits} : <i{bits}> to <{target}>"
        if through:
            text = f"%r0 = arith.{name} %i{bits} : <i{bits}> to <{through}>\n"
            text += f"%r = arith.truncf %r0 : <{through}> to <{target}>"
        yield Case(text, target, expected)


def to_integers(source, bits):
    for name, value in (("fptosi", f"%{source}"), ("fptoui", "%r0")):
        text = f"%r0 = math.absf %{source} : <{source}>\n%r = arith.{name} {value} : <{source}> to <i{bits}>"
        yield Case(text, f"i{bits}", lambda x, name=name: map(int, doubles(x if name == "fptosi" else abs(x))))


def scaling(narrow, wide, mode):
    def extended(small, scale):
        return floats(doubles(small) * doubles(scale), wide)

    def truncated(large, scale):
        return all_rounded(doubles(large) / doubles(scale), narrow, mode)

    yield Case(f"%r = arith.scaling_extf %small, %scale : <{narrow}>, <{SCALE}> to <{wide}>", wide, extended)
    text = f"%r = arith.scaling_truncf %{wide}, %scale {mode} : <{wide}>, <{SCALE}> to <{narrow}>"
    yield Case(text, narrow, truncated)


def scaling_row(narrow, **more):
    inputs = {
        "small": (narrow, lambda: np.repeat(every_value(narrow), 4096 // 2 ** bits_of(narrow))),
        # A NaN that an operation makes has either sign, which would show in a format without NaN.
        "scale": (SCALE, lambda: every_value(SCALE)[: 255 if bits_of(narrow) < 8 else 256]),
        "loose": ("f32", lambda: np.array([1.0, 1.9, 3.5, -6, 0.3], "f4")),
        **{wide: (wide, lambda wide=wide: floats(np.linspace(0.1, 900, 97), wide)) for wide in ("f32", "f16")},
    }
    cases = [*scaling(narrow, "f32", MODES[0]), *scaling(narrow, "f16", "upward")]
    cases += list(scaling(narrow, "f32", "toward_zero"))[1:]
    text = f"%r = arith.scaling_extf %small, %loose : <{narrow}>, <f32> to <f32>"
    cases.append(Case(text, "f32", lambda x, scale: doubles(x) * 2.0 ** np.floor(np.log2(abs(scale)))))
    return table(f"{narrow} with every scale", inputs, cases, **more)


def folding():
    """The operands are constants, so that MLIR's folders see them."""
    constants = [
        ("f32", "-2.0", SCALE, MODES[0]),
        ("f32", "0.0", SCALE, MODES[0]),
        ("f32", "3.0", SCALE, "downward"),
        ("f32", "-0.75", "f4E2M1FN", MODES[0]),
        ("f32", "1.0e6", "f16", "toward_zero"),
        ("f64", "1.0625000001", "f8E4M3FN", MODES[0]),
    ]
    for source, number, target, mode in constants:
        text = f"%r0 = arith.constant {number} : {source}\n%r = arith.truncf %r0 {mode} : {source} to {target}"
        yield Case(text, target, lambda at=(float(number), target, mode): [rounded(*at)] * 48)
    text = "%r0 = arith.constant -0.0 : f32\n%r = arith.addf %zero, %r0 downward : f32"
    yield Case(text, "f32", lambda zero: -zero)
    text = f"%r0 = arith.constant 2.0 : {SCALE}\n%r = arith.negf %r0 : {SCALE}"
    yield Case(text, SCALE, lambda: [np.nan] * 48)


def integers_to(widths, targets):
    inputs = {f"i{bits}": (f"i{bits}", functools.partial(near_ties, bits)) for bits in widths}
    cases = [case for bits in widths for target in targets for case in from_integers(bits, target)]
    cases += [*from_integers(32, "bf16", through="f32"), *from_integers(64, "f32", through="f64")]
    return table(f"{', '.join(inputs)} to {', '.join(targets)}; two conversions in a row", inputs, cases)


def integers_from(sources, widths):
    inputs = {kind: (kind, functools.partial(floats, np.linspace(-100, 100, 333), kind)) for kind in sources}
    cases = [case for kind in sources for bits in widths for case in to_integers(kind, bits)]
    return table(f"{', '.join(sources)} to {', '.join(f'i{bits}' for bits in widths)}", inputs, cases)
