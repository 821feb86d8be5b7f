from rocdl_build.worker.outside.lines import origins
from rocdl_build.worker.outside.messages import read_messages


def test_lines_are_matched_through_renamed_values_and_a_removed_op():
    given = "%a = x.load %p\n%dead = x.add %a, %a\n%b = toy.twice %a\n// Why.\nx.store %b, %p\n"
    assert origins(given, "%0 = x.load %arg0\n%1 = toy.twice %0\nx.store %1, %arg0") == {1: 1, 2: 3, 3: 5}


def test_the_ops_that_replace_one_get_its_line_and_a_doubt_gets_none():
    assert origins("x.a\ntoy.b\nx.c", "x.a\ny.b\ny.b\nx.c") == {1: 1, 2: 2, 3: 2, 4: 3}
    assert origins("x.a\ntoy.b\ntoy.d\nx.c", "x.a\ny.b\nx.c") == {1: 1, 3: 4}


def test_a_kernel_of_few_kinds_of_line_is_matched_past_a_change():
    given = ["%x = x.load %p", "%y = x.add %x, %x", "x.store %y, %p"] * 100
    output = [*given[:10], "x.barrier", *given[10:-10], "x.barrier", *given[-10:]]
    found = origins("\n".join(given), "\n".join(output))
    assert len(found) > 280 and all(output[new - 1] == given[old - 1] for new, old in found.items())


def test_error_output_is_split_into_diagnostics_and_the_rest():
    text = """loading rules
<stdin>:4:7: warning: slow
      x.op
      ^
<stdin>:4:7: note: see current operation:
"x.op"() ({
^bb0:
  "x.end"() : () -> ()
}) : () -> ()
rules.txt:2:1: error: no such rule
<stdin>:9:1: note: used here
"""
    items, rest = read_messages(text, lambda line, column: ("k.mlir", line + 10, column))
    assert [str(item) for item in items] == [
        "k.mlir:14:7: warning: slow",
        "rocdl-build: error: rules.txt:2: no such rule\n  note: used here",
    ]
    assert rest == "loading rules"
