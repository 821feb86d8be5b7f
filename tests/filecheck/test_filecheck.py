"""Runs the `RUN:` lines of each .mlir file here."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from rocdl_build.spec import shipped

HERE = Path(__file__).parent
RUNS = [
    pytest.param(file, line, id=f"{file.stem}-{number}")
    for file in sorted(HERE.glob("*.mlir"))
    for number, line in enumerate(re.findall(r"^// RUN: (.*)", file.read_text(), re.M), 1)
]
PRELUDE = 'set -o pipefail; not() { "$@"; [ $? = 1 ]; }; '


@pytest.mark.parametrize(("file", "line"), RUNS)
def test_run_line(file, line, tmp_path_factory):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    # One cache for all, so that the pipeline's steps are put in order once.
    environment["ROCDL_BUILD_CACHE"] = str(tmp_path_factory.getbasetemp() / "filecheck-cache")
    command = PRELUDE + line.replace("%s", shlex.quote(str(file)))
    done = subprocess.run(["bash", "-c", command], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_shipped_rewrite_has_a_file():
    assert set(shipped.rewrite_names()) <= {run.values[0].stem for run in RUNS}
