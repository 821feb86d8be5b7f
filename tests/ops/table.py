"""The op table: what each op does on each chip family. The tests run it, and the manual's page is written from it."""

import fnmatch
import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

# Each column is a chip that stands for its family, and a wave size.
COLUMNS = {
    "gcn3": ("gfx803", 64),
    "gcn5": ("gfx906", 64),
    "cdna1": ("gfx908", 64),
    "cdna2": ("gfx90a", 64),
    "cdna3": ("gfx942", 64),
    "cdna4": ("gfx950", 64),
    "rdna1": ("gfx1010", 32),
    "rdna2": ("gfx1030", 32),
    "rdna2-w64": ("gfx1030", 64),
    "rdna3": ("gfx1100", 32),
    "rdna3-w64": ("gfx1100", 64),
    "gfx11.7": ("gfx1170", 32),
    "rdna4": ("gfx1201", 32),
    "rdna4-w64": ("gfx1201", 64),
    "gfx12.5": ("gfx1250", 32),
    "gfx13": ("gfx1310", 32),
}
DIALECTS = ["gpu", "amdgpu", "vector", "memref", "arith", "math", "scf"]
SUBJECTS = sorted(path.stem for path in (Path(__file__).parent / "rows").glob("[a-z]*.py"))


@dataclass(frozen=True, eq=False)
class Row:
    # The ops that it covers, with spaces between them. A refusal must be at a line that has one.
    ops: str
    # The types and attributes, in a few words, for the manual.
    form: str
    # A kernel's arguments, and its body, which has the thread id in %t.
    arguments: str = ""
    body: str = ""
    # Gets a `Launcher`, and asserts the values.
    check: Callable | None = None
    # Where it builds: globs of columns, and `!glob` to leave some out. With "", it builds nowhere.
    on: str = "*"
    # A pattern for the message in the other columns.
    refusal: str = ""
    # In place of `check`, where the simulator cannot run the op: a pattern for the assembly.
    instruction: str = ""
    # The kernel's attributes, and other members of its gpu module, whose names no other row of the file may have.
    attributes: str = ""
    beside: str = ""
    # A whole source, in place of the four parts above.
    source: str = ""
    options: dict = field(default_factory=dict)

    def __str__(self):
        return f"{self.ops} ({self.form})"

    @property
    def columns(self):
        """Those in which it builds."""
        chosen = []
        for pattern in self.on.split():
            matching = fnmatch.filter(COLUMNS, pattern.removeprefix("!"))
            assert matching, f"{self}: no column matches {pattern}"
            chosen = [name for name in chosen if name not in matching] + ([] if pattern[0] == "!" else matching)
        return tuple(name for name in COLUMNS if name in chosen)

    def function(self, name):
        attributes = f"attributes {{{self.attributes}}}" if self.attributes else ""
        head = f"gpu.func @{name}({self.arguments}) kernel {attributes} {{\n%t = gpu.thread_id x"
        return f"{head}\n{self.body}\ngpu.return\n}}\n{self.beside}\n"


@dataclass
class Launcher:
    """Call it with the arguments, `grid`, `block` and `lds`, to launch the row's kernel."""

    kernels: object
    function: str
    column: str

    def __call__(self, *arguments, **geometry):
        self.kernels.launch(self.function, *arguments, **geometry)

    @property
    def wave_size(self):
        return self.kernels.wave_size


def rows_of(subject):
    return importlib.import_module(f"ops.rows.{subject}").ROWS


def all_rows():
    return [row for subject in SUBJECTS for row in rows_of(subject)]
