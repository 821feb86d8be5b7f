"""`inputs` on rewrites and passes, and `--no-cache` for what nobody listed."""

import shutil

from servers import dask_cluster
from support import tree

ONE = ["gfx942"]
REWRITE = """from pathlib import Path
from flydsl._mlir import ir
import helper

def rewrite(kernel, options):
    factor = helper.SCALE * float((Path(__file__).parent / "../tables/factor.txt").read_text())
    for op in kernel.regions[0].blocks[0].operations:
        if op.operation.name == "arith.constant":
            op.attributes["value"] = ir.FloatAttr.get(op.result.type, factor)
"""
LIBRARY = """module attributes {transform.with_named_sequence} {
  transform.named_sequence @mark(%root: !transform.any_op {transform.readonly}) {
    transform.annotate %root "test.first" : !transform.any_op
    transform.yield
  }
}"""


def prepared(space):
    return (space.out / "k/01-prepare.mlir").read_text()


def rewrite_step(name, inputs, after="outline"):
    return f'[pass.{name}]\nrewrite = "{name}/main.py"\non = "gpu.func"\nafter = "{after}"\ninputs = {inputs}\n'


def write_rewrite(space, name, scale):
    space.write(f"{name}/main.py", REWRITE)
    space.write(f"{name}/helper.py", f"SCALE = {scale}")
    space.write("tables/factor.txt", "3")


def test_a_rewrite_imports_and_reads_its_inputs_and_nothing_else(space):
    write_rewrite(space, "a", 1)
    error = space.extending(rewrite_step("a", '"a/*.py"'), ONE).build(status=1).err
    assert "tables/factor.txt" in error and "must be in the step's `inputs`" in error
    space.extending(rewrite_step("a", '["a/*.py", "**/*.txt"]'), ONE).build("--until", "prepare")
    assert "3.000000e+00" in prepared(space)
    space.write("a/helper.py", "SCALE = 2")
    assert "a/helper.py of step 'a' changed" in space.run("explain").out
    space.build("--until", "prepare")
    assert "6.000000e+00" in prepared(space)
    names = [each["name"] for each in space.manifest()["kernels"]["k"]["step_inputs"]["a"]]
    assert names == ["a/helper.py", "a/main.py", "tables/factor.txt"]


def test_inputs_travel_to_a_cluster_and_a_command_stays_here(space, tmp_path):
    write_rewrite(space, "a", 1)
    write_rewrite(space, "b", 3)  # its helper has the same name
    steps = [rewrite_step(name, f'["{name}/helper.py", "tables/*"]', after) for name, after in (("a", "outline"), "ba")]
    steps.append('[pass.c]\ncommand = ["sed", "s/9.000000e+00/7.0/"]\nafter = "gpu-to-rocdl"')
    with dask_cluster(tmp_path / "dask", workers=1) as cluster:
        space.extending("".join(steps), ONE).build("--cluster", cluster.address)
        sent = sum(cluster.client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert "7.000000e+00" in (space.out / "k/gfx942/02-device.mlir").read_text()
    # The check of the steps, the parse, the first stage, the back end and the last stage.
    assert sent == 5


def test_a_pass_reads_its_inputs(space):
    space.write("gfx942.mlir", LIBRARY)
    steps = """[pass.load]
    run = "transform-preload-library"
    with.transform-library-paths = "${chip}.mlir"
    inputs = "${chip}.mlir"
    after = "outline"
    [pass.apply]
    run = "transform-interpreter"
    with.entry-point = "mark"
    after = "load"
    """
    space.extending(steps, ONE).build("--until", "prepare")
    space.write("gfx942.mlir", LIBRARY.replace("first", "second"))
    space.build("--until", "prepare")
    assert "test.second" in (space.out / "k/gfx942/02-prepare.mlir").read_text()


def test_no_cache_runs_everything_adds_no_entry_and_mends_the_stale_ones(space, tmp_path):
    unlisted = space.write("edit.sed", "s/2.000000e+00/3.0/")
    space.extending('[pass.c]\ncommand = ["sed", "-f", "edit.sed"]\nafter = "outline"', ONE)
    assert space.build("--no-cache").runs == 1 and not list(tmp_path.glob("cache/v1/*/*"))
    shutil.rmtree(space.out)
    space.build()
    unlisted.write_text("s/2.000000e+00/4.0/")
    assert space.build().runs == 0 and "3.000000e+00" in prepared(space)
    summary = space.build("--no-cache", "--remote-cache", f"file://{tmp_path}/remote").json
    assert summary["tasks"]["up-to-date"] == summary["tasks"]["cached"] == summary["remote_uploads"] == 0
    assert "4.000000e+00" in prepared(space) and "--no-cache" in space.run("explain").out
    fresh = tree(space.out)
    shutil.rmtree(space.out)
    space.build()
    assert tree(space.out) == fresh
