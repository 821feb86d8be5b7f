"""Kernels whose source is a command's output."""

import re

import numpy as np
from support import kernel, tree

import rocdl_build

BODY = "%x = arith.constant NUMBER : i32\nmemref.store %x, %out[%t] : memref<1xi32>"
SCRIPT = f"""import sys
open("runs.log", "a").write(repr(sys.argv[1:]) + "\\n")
print({kernel("%out: memref<1xi32>", BODY)!r}.replace("NUMBER", str(int(sys.argv[1]) + int(open("data/add.txt").read()))))
"""


def project(space, size="${size}", more="", script=SCRIPT):
    space.write("gen.py", script)
    space.write("data/add.txt", "100")
    space.write("dodo.py", "from rocdl_build.dodo import *\n")
    generate = f'{{ command = ["python3", "gen.py", "{size}", "a b; $HOME"], inputs = "data/*.txt" }}'
    table = f"[kernel.k]\ngenerate = {generate}\nparams = {{ size = 4 }}\n{more}"
    space.write("rocdl-build.toml", f'[build]\nchips = ["gfx942", "gfx1100"]\n{table}')
    return space


def written(space, chip="gfx942"):
    rocdl_build.load_kernels(space.out, "k", chip=chip).launch("main", out := np.zeros(1, np.int32), block=1)
    return out.item()


def runs(space):
    return (space.root / "runs.log").read_text().splitlines()


def test_it_runs_again_only_when_its_arguments_or_inputs_change(space, tmp_path):
    project(space).doit()
    assert written(space) == 104 and runs(space) == ["['4', 'a b; $HOME']"]
    project(space, more="opt-level = 3").build()
    assert len(runs(space)) == 1
    space.write("data/add.txt", "200")
    assert "source:k: data/add.txt changed" in space.run("explain").out
    space.build()
    assert written(space) == 204 and len(runs(space)) == 2
    assert tree(space.out) == space.clean_build(tmp_path / "clean")
    space.doit("size=5")
    assert written(space) == 205
    record = space.manifest()["kernels"]["k"]["generator"]
    assert record["command"][2] == "5" and [each["name"] for each in record["inputs"]] == ["data/add.txt", "gen.py"]


def test_its_arguments_can_differ_by_chip(space):
    project(space, "${size * wave_size}").build()
    assert [written(space, chip) for chip in ("gfx942", "gfx1100")] == [356, 228]


def test_a_failure_shows_its_own_words(space):
    project(space).build()
    said = project(space, script="import sys; sys.exit('no such size')").build(status=1).err
    assert re.search(r"rocdl-build.toml:4:1: error: the generator `python3 gen.py 4 .*` exited with status 1", said)
    assert "note: no such size" in said and not space.hsaco("gfx942").exists()
    said = project(space, script="print('// Fine.\\nnot.mlir')").build(status=1).err
    assert "build/k/source.mlir:2:" in said and "not.mlir" in (space.out / "k/source.mlir").read_text()
    assert "did you mean 'size'?" in project(space, "${sise}").run("build", status=2).err


def test_it_waits_for_a_task_that_writes_a_file_of_its_glob(space):
    project(space, script=SCRIPT.replace("data/add.txt", "data/late.txt"))
    task = "def task_late(): return {'actions': ['echo 7 > data/late.txt'], 'targets': ['data/late.txt']}"
    space.write("dodo.py", f"from rocdl_build.dodo import *\n{task}\n")
    space.doit()
    assert written(space) == 11


def test_a_task_that_adds_to_a_steps_glob_fails_the_run(space):
    space.write("data/a.txt", "")
    space.extending('[pass.copy]\ncommand = ["cat"]\ninputs = "data/*"\nafter = "outline"', ["gfx942"])
    task = "def task_late(): return {'actions': ['touch data/b.txt'], 'targets': ['data/b.txt']}"
    space.write("dodo.py", f"from rocdl_build.dodo import *\n{task}\n")
    assert "data/b.txt: error: written during the run" in space.doit(status=None).err
    space.doit()


def test_a_program_that_is_no_longer_executable_fails_as_in_a_clean_build(space):
    program = project(space).write("gen", "#!/bin/sh\nexec python3 gen.py 4\n")
    space.write("rocdl-build.toml", '[build]\nchips = "gfx942"\n[kernel.k]\ngenerate.command = ["./gen"]')
    program.chmod(0o755)
    space.build()
    assert written(space) == 104
    program.chmod(0o644)
    error = space.build(status=2).err
    assert error.startswith("rocdl-build.toml:4:") and "gen is not executable" in error
    assert "gen is not executable" in space.doit(status=2).err
