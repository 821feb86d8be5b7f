import json
import random

import networkx as nx
import pytest
from support import ROOT, scale

from rocdl_build.plan.matrix import plan_matrix
from rocdl_build.plan.order import order_steps, step_graph
from rocdl_build.spec import shipped
from rocdl_build.spec.pipeline_loader import load_pipeline
from rocdl_build.spec.project import find_project_file, load_project


def stages(target="gfx942"):
    (plans,) = plan_matrix(load_project(find_project_file(None)).kernels, order_steps).values()
    return next(plan.stages for plan in plans if plan.target.id == target)


def steps(target="gfx942"):
    return [action.name for stage in stages(target) for action in stage.actions]


RELEASED = json.loads((ROOT / "tests/cases/released-steps.json").read_text())


def around(name):
    """Its neighbours among the released steps and the test's own, which later steps do not change."""
    shipped_steps = load_pipeline(shipped.PIPELINES / "rocdl.toml").steps
    order = [step for step in steps() if step in RELEASED or step not in shipped_steps]
    return order[order.index(name) - 1 : order.index(name) + 2]


def test_an_added_step_goes_beside_the_step_it_names(space):
    space.extending(
        '[pass.a]\nrun = "cse"\nafter = "outline"\n[pass.b]\nrun = "cse"\nbefore = "gpu-to-rocdl"\n[pass.share]\ndrop = true',
    )
    order = steps()
    assert order[order.index("outline") + 1] == "a" and order[order.index("gpu-to-rocdl") - 1] == "b"
    assert "share" not in order


def test_random_dags_keep_constraints_through_skipped_steps(space):
    rng = random.Random(7)
    for _ in range(4):
        names = [f"s{number}" for number in range(14)]
        after = {name: rng.sample(names[:number], min(number, 2)) for number, name in enumerate(names)}
        skipped = set(rng.sample(names, 5))
        tables = [
            f'[pass.{name}]\nrun = "cse"\nafter = {after[name]}\nbefore = "end"\n'
            + ('when.family = "rdna"\n' if name in skipped else "")
            for name in rng.sample(names, len(names))
        ]
        space.write("p.toml", '[pass.end]\nrun = "gpu-module-to-binary"\n' + "".join(tables))
        space.project(more='pipeline = "p.toml"', k=scale())
        everything = steps("gfx1100")
        assert all(everything.index(earlier) < everything.index(name) for name in names for earlier in after[name])
        assert steps("gfx942") == [name for name in everything if name not in skipped]


def test_the_default_pipeline_keeps_the_released_steps_and_forbids_no_order_that_the_release_allowed():
    pipeline = load_pipeline(shipped.PIPELINES / "rocdl.toml")
    assert [name for name in order_steps(pipeline) if name in RELEASED] == list(RELEASED)
    released = nx.DiGraph((earlier, name) for name, after in RELEASED.items() for earlier in after)
    constraints = nx.transitive_closure_dag(step_graph(pipeline)).subgraph(RELEASED).edges
    assert set(constraints) < set(nx.transitive_closure_dag(released).edges)


@pytest.mark.parametrize(
    ("place", "neighbours"),
    [
        ('after = "group:vectors"', ["vector-rows", "x", "complex"]),
        ('before = "group:vectors"', ["asserts", "x", "vector-masks"]),
        ('group = "vectors"', ["vector-rows", "x", "complex"]),
        ('group = "vectors"\nafter = "vector-masks"', ["vector-masks", "x", "vector-reductions"]),
        ('group = "vectors"\nbefore = "vector-masks"', ["asserts", "x", "vector-masks"]),
        ('group = "vectors"\nafter = "outline"', ["copy-loops", "x", "asserts"]),
    ],
)
def test_a_step_anchored_to_a_group(space, place, neighbours):
    space.extending(f'[pass.x]\nrun = "cse"\n{place}')
    assert around("x") == neighbours


def test_a_group_of_the_users_runs_in_file_order_and_can_be_named(space):
    members = "".join(f'[pass.{name}]\nrun = "cse"\ngroup = "mine"\n' for name in "cab")
    space.extending(f'[pass.z]\nrun = "cse"\nafter = "group:mine"\n[group.mine]\nafter = "group:outline"\n{members}')
    start = steps().index("outline")
    assert steps()[start : start + 4] == ["outline", "c", "a", "b"] and steps().index("z") > steps().index("b")


def test_a_step_may_have_a_groups_name(space):
    space.extending('[pass.vectors]\nrun = "cse"\nafter = "outline"\n[pass.x]\nrun = "cse"\nafter = "vectors"')
    assert around("vectors") == ["outline", "vectors", "x"]


@pytest.mark.parametrize(
    ("place", "neighbours"),
    [
        ('after = "outline"', ["outline", "lower-affine", "device-helpers"]),
        ('after = "group:math"', ["library-math", "lower-affine", "host-streams"]),
        ('group = "memory"', ["lower-new-affine", "lower-affine", "expand-arith"]),
    ],
)
def test_a_moved_step_leaves_the_others_in_their_order(space, place, neighbours):
    space.extending("")
    others = [name for name in steps() if name != "lower-affine"]
    space.extending(f"[pass.lower-affine]\nmove = true\n{place}")
    assert around("lower-affine") == neighbours
    assert [name for name in steps() if name != "lower-affine"] == others


def test_a_moved_step_takes_this_files_constraints_along_and_leaves_its_stage_behind(space):
    move = '[pass.sink-constants]\nmove = true\nafter = "group:loops"'
    space.extending(f'[pass.x]\nrun = "cse"\nafter = "sink-constants"\n{move}')
    assert steps().index("x") > steps().index("sink-constants") > steps().index("copy-loops")
    assert [stage.label for stage in stages()] == ["01-prepare", "02-device", "03-binary"]


def test_includes_count_once_and_in_order_before_the_files_own_tables(space):
    space.write("parts/common.toml", '[option.n]\ndefault = 2\n[pass.first]\nrun = "cse"')
    space.write("parts/a.toml", 'include = "common.toml"\n[pass.a]\nrun = "canonicalize"\nwith.max-iterations = "${n}"')
    space.write("parts/b.toml", 'include = "common.toml"\n[pass.b]\nrun = "cse"')
    own = '[option.n]\ndefault = 5\n[pass.end]\nrun = "gpu-module-to-binary"'
    space.write("p.toml", f'include = ["parts/b.toml", "parts/a.toml"]\n{own}')
    space.project(more='pipeline = "p.toml"', k=scale())
    assert steps() == ["first", "b", "a", "end"]
    assert stages()[0].actions[2].text == "canonicalize{max-iterations=5}"
