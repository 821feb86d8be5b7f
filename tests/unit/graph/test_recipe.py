from typing import Annotated

import msgspec

from rocdl_build.graph.recipe import Part, Recipe


class Example(Recipe, frozen=True):
    source: Annotated[str, Part("the source")]
    steps: Annotated[str, Part("the steps", only_alone=True)]
    options: Annotated[dict, Part("{}", "values")]
    scripts: Annotated[dict, Part("script {}", "changes")]
    budget: Annotated[int, Part("budget", "value", in_key=False)]


BASE = Example("a", "b", {"x": 1, "y": 2}, {"s": "0"}, 5)


def after(**changes):
    changed = msgspec.structs.replace(BASE, **changes)
    return changed.key("toolchain") != BASE.key("toolchain"), changed.changes_since(BASE.fingerprint())


def test_the_key_and_the_explanation_come_from_the_same_parts():
    assert after() == after(apart=True) == (False, [])
    assert after(source="c") == (True, ["the source changed"])
    assert after(options={"x": True, "z": "t"}) == (True, ["x 1 → true", 'z unset → "t"', "y 2 → unset"])
    assert after(options={"y": 2, "x": 1}) == (True, ["the order of its inputs changed"])
    assert after(scripts={"s": "1"}) == (True, ["script s changed"])
    assert after(budget=6) == (False, ["budget 5 → 6"])
    assert BASE.key("another toolchain") != BASE.key("toolchain")


def test_a_part_that_follows_from_others_is_named_only_alone():
    assert after(steps="c") == (True, ["the steps changed"])
    assert after(steps="c", source="d") == (True, ["the source changed"])
