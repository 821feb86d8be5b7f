"""gpu.printf promotes its arguments as C does."""

import contextlib
import io

from ops.table import Row


def printing(form, template, arguments, expected):
    """`arguments` has a type and a value for each."""
    names, kinds = [f"%a{number}" for number in range(len(arguments))], [kind for kind, _ in arguments]

    def check(launch):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            launch(*(value for _, value in arguments), grid=1, block=2)
        assert printed.getvalue() == f"{expected}\n" * 2

    signature = ", ".join(f"{name}: {kind}" for name, kind in zip(names, kinds, strict=True))
    body = f'gpu.printf "{template}\\n", {", ".join(names)} : {", ".join(kinds)}'
    return Row("gpu.printf", form, signature, body, check)


def refused(form, template, kind, refusal):
    return Row("gpu.printf", form, f"%x: {kind}", f'gpu.printf "{template}", %x : {kind}', on="", refusal=refusal)


INTEGERS = [("i8", -3), ("i8", -3), ("i1", 1), ("i4", -2), ("i16", -300), ("i24", -5), ("i64", -(2**40)), ("index", -7)]
FLOATS = [("f16", 0.25), ("bf16", -1.5), ("f32", 0.5), ("f64", 1e100), ("f4E2M1FN", -6), ("f8E8M0FNU", 8)]
ROWS = [
    printing(
        "i1 to i64, index; f4 to f64",
        "%d %u %d %d %d %x %ld %ld %g %g %.2f %g %g %g 100%%",
        INTEGERS + FLOATS,
        "-3 253 1 -2 -300 fffffb -1099511627776 -7 0.25 -1.5 0.50 1e+100 -6 8 100%",
    ),
    refused("a conversion that does not fit its type", "%d", "f32", "%d of gpu.printf does not fit its f32"),
    refused("too few arguments", "%d %d", "i32", "takes 2 arguments, and has 1"),
    refused("a string", "%s", "i64", "prints only numbers"),
    refused("i128", "%ld", "i128", "cannot print i128"),
]
