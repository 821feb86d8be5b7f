"""A transform schedule in the source is applied and erased."""

import numpy as np
import pytest
from running import loaded
from support import case

SOURCE = case("embedded-schedule")
PAYLOAD = SOURCE[: SOURCE.index("module attributes")]
HANDLE = "!transform.any_op"
MAP = "\n".join(line for line in SOURCE.splitlines() if line.lstrip().startswith(("%l =", "%m =")))


def sequence(body, name="__transform_main", mode="readonly"):
    return f"transform.named_sequence @{name}(%root: {HANDLE} {{transform.{mode}}}) {{\n{body}\ntransform.yield\n}}\n"


def marked(*members):
    return f"module attributes {{transform.with_named_sequence}} {{\n{''.join(members)}}}\n"


def in_parts(space, sources, **more):
    space.write("k.mlir", text := "// -----\n".join(sources))
    return text.splitlines(), space.run("compile", "k.mlir", "--chip", "gfx942", "-o", "build", "-j", "1", **more).err


def test_the_scheduled_kernel_is_right_and_the_stages_keep_their_names(space):
    for kernels in loaded(space, SOURCE, "gfx942,gfx1100"):
        data = np.arange(64, dtype=np.float32)
        kernels.call("twice", data)
        assert data.tolist() == list(range(0, 128, 2))
    assert "transform" not in (space.out / "k/01-prepare.mlir").read_text()


def test_each_form_gives_the_same_code(space):
    include = f"transform.include @map failures(propagate) (%root) : ({HANDLE}) -> ()"
    forms = [
        SOURCE,
        marked(PAYLOAD, sequence(MAP)),
        marked(f"module @payload {{\n{PAYLOAD}}}\n", sequence(MAP)),
        marked(PAYLOAD, sequence(MAP)) + "func.func private @beside()\n",
        PAYLOAD + marked(sequence(MAP, "map"), sequence(include, "codegen")),
        PAYLOAD + f"transform.sequence failures(propagate) {{\n^bb0(%root: {HANDLE}):\n{MAP}\n}}\n",
        PAYLOAD + marked(sequence('transform.print {name = "hello"}')) + marked(sequence(MAP)),
    ]
    assert "hello" in in_parts(space, forms)[1]
    objects = [path.read_bytes() for path in space.out.glob("k.part-*/gfx942/twice_kernel.hsaco")]
    assert len(objects) == len(forms) and len(set(objects)) == 1
    assert not any("forall" in path.read_text() for path in space.out.glob("k.part-*/01-prepare.mlir"))


def test_a_schedule_that_cannot_run_is_an_error_at_its_line(space):
    consume = f'%new = transform.apply_registered_pass "cse" to %root : ({HANDLE}) -> {HANDLE}'
    faults = {
        "[7, 1, 1]": (PAYLOAD + marked(sequence(MAP.replace("[64,", "[7,"))), "threads"),
        "@one": (PAYLOAD + marked(sequence(MAP, "one"), sequence(MAP, "other")), "name one @__transform_main"),
        '"stale"': (
            PAYLOAD + marked(sequence(f'{consume}\ntransform.annotate %root "stale" : {HANDLE}', mode="consumed")),
            "invalidated",
        ),
        "@bare()": (PAYLOAD + marked("transform.named_sequence @bare() {\ntransform.yield\n}\n"), "one argument"),
        "@mine": (marked(PAYLOAD, sequence(MAP, "mine")) + marked(PAYLOAD, sequence(MAP)), "a file of its own"),
    }
    lines, errors = in_parts(space, [source for source, _ in faults.values()], status=1)
    for mark, (_, cause) in faults.items():
        number = next(number for number, line in enumerate(lines, 1) if mark in line)
        assert any(f"k.mlir:{number}:" in line and cause in line for line in errors.splitlines()), errors


@pytest.mark.parametrize(
    ("tables", "first_stages"),
    [
        ('[pass.early]\nrun = "cse"\nbefore = "sink-constants"', ["01-lower", "02-prepare"]),
        ('[pass.sink-constants]\nstage = "mine"', ["01-mine"]),
    ],
)
def test_it_runs_first_and_makes_no_stage(space, tables, first_stages):
    space.extending(tables, ["gfx942"], source=SOURCE).build()
    assert sorted(path.stem for path in space.out.glob("k/0[1-9]-*.mlir")) == first_stages
    assert "transform" not in (space.out / f"k/{first_stages[0]}.mlir").read_text()
