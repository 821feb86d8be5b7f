"""The same kernels and chips, as our project and as a Ninja file that runs mlir-opt."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import time

from kernels import CHIPS

JOBS = "2"


def timed(command, folder, env=None):
    """Wall seconds. The command must succeed."""
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=os.environ | (env or {}), capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - started


class Sources:
    def __init__(self, folder, count, source):
        self.folder = folder
        (folder / "kernels").mkdir(parents=True)
        for number in range(count):
            self.path(number).write_text(source(number))

    def path(self, number):
        return self.folder / "kernels" / f"k{number}.mlir"

    def edit_line(self, number):
        """It changes the code for every chip, to some that no earlier edit gave."""
        text = self.path(number).read_text()
        self.path(number).write_text(re.sub(r"(?<=%stride = arith.constant )\d+", lambda n: str(int(n[0]) + 1), text))

    def add_comment(self, number):
        self.path(number).write_text(f"// a comment\n{self.path(number).read_text()}")

    def remove(self, *names):
        for name in names:
            shutil.rmtree(self.folder / name, ignore_errors=True)


class Ours(Sources):
    def __init__(self, folder, count, source, chips=CHIPS):
        super().__init__(folder, count, source)
        (folder / "rocdl-build.toml").write_text(f'[build]\nsources = "kernels/*.mlir"\nchips = {json.dumps(chips)}\n')
        self.environment = {"ROCDL_BUILD_CACHE": str(folder / "cache")}
        self.command = [sys.executable, "-m", "rocdl_build", "build", "-j", JOBS, "--summary", "summary.json"]

    def build(self, *more, runs=None):
        """`runs` is how many back-end runs the case must take, so that it measures what it claims to."""
        seconds = timed([*self.command, *more], self.folder, self.environment)
        self.summary = json.loads((self.folder / "summary.json").read_text())
        assert runs in (None, self.summary["codegen_runs"]), self.summary["codegen_runs"]
        return seconds

    def code_objects(self, number):
        return {path.read_bytes() for path in self.folder.glob(f"build/k{number}/*/*.hsaco")}

    @contextlib.contextmanager
    def watched(self):
        """Gives the watch's process, and a function that waits for the end of its next build."""
        command = [sys.executable, "-m", "rocdl_build", "watch", "-j", JOBS]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        with subprocess.Popen(command, cwd=self.folder, env=os.environ | self.environment, **pipes) as watch:

            def wait():
                line = next(line for line in watch.stdout if "back-end run" in line or "alone" in line)
                assert "failed" not in line and "alone" not in line, line

            try:
                wait()
                yield watch, wait
            finally:
                watch.terminate()


class Peer(Sources):
    def __init__(self, folder, count, source):
        super().__init__(folder, count, source)
        (folder / "toolkit/llvm/bin").mkdir(parents=True)
        (folder / "toolkit/llvm/bin/ld.lld").symlink_to(shutil.which("ld.lld-22"))
        passes = (
            "builtin.module(convert-amdgpu-to-rocdl{chipset=$chip},gpu-kernel-outlining,convert-vector-to-scf,"
            "convert-scf-to-cf,convert-func-to-llvm,expand-strided-metadata,rocdl-attach-target{chip=$chip},"
            "lower-affine,convert-arith-to-llvm,convert-index-to-llvm,canonicalize,cse,"
            "gpu.module(convert-gpu-to-rocdl{chipset=$chip runtime=HIP},canonicalize,cse,reconcile-unrealized-casts),"
            "gpu-to-llvm,gpu-module-to-binary{toolkit=toolkit},convert-math-to-llvm,canonicalize,cse,"
            "reconcile-unrealized-casts)"
        )
        lines = ["builddir = build", "rule opt", f"  command = mlir-opt-22 $in -o $out '--pass-pipeline={passes}'"]
        for number in range(count):
            for chip in CHIPS:
                lines += [f"build build/k{number}/{chip}.mlir: opt kernels/k{number}.mlir", f"  chip = {chip}"]
        (folder / "build.ninja").write_text("\n".join(lines) + "\n")

    def build(self):
        return timed(["ninja", "-j", JOBS], self.folder)
