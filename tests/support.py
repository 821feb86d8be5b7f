"""Runs the tool as a user does, and reads its results with other people's tools."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
CASES = ROOT / "tests" / "cases"
COMMAND = [sys.executable, "-m", "rocdl_build"]
DOIT = [sys.executable, "-m", "doit"]


def tool(name):
    search = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
    return shutil.which(name, path=search) or pytest.skip(f"{name} is not installed")


def output_of(name, *arguments):
    return subprocess.run([tool(name), *arguments], check=True, capture_output=True, text=True).stdout


def readelf(path):
    return output_of("llvm-readelf-22", "--file-header", "--notes", "--dyn-syms", path)


def disassembly(path):
    return output_of("llvm-objdump-22", "--disassemble", path)


def case(name):
    return (CASES / f"{name}.mlir").read_text()


def kernel(arguments, body, attributes="", beside="", module="kernels", name="main"):
    """A gpu module with one kernel, whose body starts on line 4 with the thread id in %t."""
    attributes = f"attributes {{{attributes}}}" if attributes else ""
    return (
        f"gpu.module @{module} {{\ngpu.func @{name}({arguments}) kernel {attributes} {{\n%t = gpu.thread_id x\n"
        f"{body}\ngpu.return\n}}\n{beside}\n}}\n"
    )


def scale(factor="2.0", module="kernels"):
    body = f"""%x = memref.load %data[%t] : memref<64xf32>
    %k = arith.constant {factor} : f32
    %y = arith.mulf %x, %k : f32
    memref.store %y, %data[%t] : memref<64xf32>"""
    return kernel("%data: memref<64xf32>", body, module=module)


def tree(folder):
    """Every output's bytes, by its path. The build's own state is no output."""
    files = [path for path in sorted(Path(folder).rglob("*")) if path.is_file()]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files if ".rocdl-build" not in path.parts}


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def runs(self):
        return self.json["codegen_runs"]


class Workspace:
    def __init__(self, root):
        self.root, self.out = root, root / "build"
        root.mkdir(parents=True, exist_ok=True)

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        # Python trusts bytecode by its source's size and the second of its mtime, and tests edit faster than that.
        for bytecode in path.parent.glob("__pycache__/dodo.*") if path.name == "dodo.py" else ():
            bytecode.unlink()
        return path

    def project(self, chips=("gfx942", "gfx1100"), more="", **kernels):
        self.write("rocdl-build.toml", f'[build]\nsources = ["kernels/*.mlir"]\nchips = {json.dumps(chips)}\n{more}')
        self.write("dodo.py", "from rocdl_build.dodo import *\n")
        for name, source in kernels.items():
            self.write(f"kernels/{name}.mlir", source)
        return self

    def extending(self, text, chips=("gfx942", "gfx1100"), more="", source=None):
        """A project of one kernel, k, whose pipeline is `rocdl` with these tables."""
        self.write("p.toml", f'extends = "rocdl"\n{text}')
        return self.project(chips, f'pipeline = "p.toml"\n{more}', k=source or scale())

    def without(self, steps, chip, source, more=""):
        """A project of one kernel, k, whose pipeline is `rocdl` less these steps."""
        return self.extending("".join(f"[pass.{step}]\ndrop = true\n" for step in steps), [chip], more, source)

    def run(self, *arguments, status=0, command=COMMAND, env=None, cwd=None, **more):
        done = subprocess.run(
            [*command, *map(str, arguments)],
            cwd=cwd or self.root,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            timeout=300,
            **more,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return Run(done.returncode, done.stdout, done.stderr)

    def build(self, *arguments, **more):
        return self.run("build", "--json", *arguments, **more)

    def doit(self, *arguments, **more):
        return self.run(*arguments, command=DOIT, **more)

    def compile(self, source, chips, *arguments, **more):
        """Builds `source` as k.mlir, into build/k."""
        self.write("k.mlir", source)
        return self.run("compile", "k.mlir", "--chip", chips, "-o", "build", "-j", "1", *arguments, **more)

    def hsaco(self, target, kernel="k", module="kernels"):
        return self.out / kernel / target / f"{module}.hsaco"

    def manifest(self):
        return json.loads((self.out / "manifest.json").read_text())

    def figures(self, target, kernel="k", module="kernels"):
        return self.manifest()["kernels"][kernel]["targets"][target]["modules"][module]["kernels"][0]

    def clean_build(self, folder):
        """The outputs of the same project, built elsewhere from nothing."""
        shutil.copytree(self.root, folder / "project", ignore=shutil.ignore_patterns("build"))
        other = Workspace(folder / "project")
        other.build(env={"ROCDL_BUILD_CACHE": str(folder / "cache")}, status=None)
        return tree(other.out)
