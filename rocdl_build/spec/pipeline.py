"""A pipeline, once its files are merged."""

import functools
from collections.abc import Mapping
from pathlib import Path

import msgspec

from rocdl_build.spec import shipped, templates
from rocdl_build.spec.formats import Value
from rocdl_build.spec.options import Option
from rocdl_build.spec.origin import Origin

PLAIN_NAME = r"[A-Za-z0-9][\w.-]*"
# How `after` and `before` name a group. No step's name has a colon, so the two never clash.
GROUP_PREFIX = "group:"


class Step(msgspec.Struct, frozen=True, dict=True):
    name: str
    kind: str
    # The pass, the pattern sets, the script's file name, the rewrite or the command.
    what: tuple[str, ...]
    # The text of a transform script or of the user's own rewrite.
    script: str
    # The further files that it reads, as names or globs.
    inputs: tuple[str, ...]
    # The ops that enclose the step, below the top module.
    nest: tuple[str, ...]
    group: str
    after: tuple[str, ...]
    before: tuple[str, ...]
    options: Mapping[str, Value]
    when: Mapping[str, Value]
    needs: tuple[str, ...]
    stage: str
    dropped: bool
    workaround: str
    # Placed by a file that extends other steps, so its place comes from its neighbours.
    added: bool
    # By key. The table itself is under "".
    origins: Mapping[str, Origin]

    @functools.cached_property
    def is_back_end(self) -> bool:
        return self.kind == "run" and self.what[0] == shipped.mlir_facts()["passes"]["back-end"]

    @property
    def is_template(self) -> bool:
        return self.kind == "transform" and self.what[0].endswith(templates.SUFFIX)

    @functools.cached_property
    def is_shipped(self) -> bool:
        """No file of the user's has declared or changed it."""
        return shipped.owns(self.origins[""].file)


class Group(msgspec.Struct, frozen=True):
    name: str
    # The members that run in file order. A step that joins with `after` or `before` of its own is not among them.
    chain: tuple[str, ...]
    after: tuple[str, ...]
    before: tuple[str, ...]
    help: str
    origins: Mapping[str, Origin]


class Pipeline(msgspec.Struct, frozen=True, eq=False, weakref=True):
    name: str
    frontend: str
    options: Mapping[str, Option]
    steps: Mapping[str, Step]
    groups: Mapping[str, Group]
    # The text of each TOML file and each script.
    files: Mapping[Path, str]
    origin: Origin

    @property
    def is_shipped(self) -> bool:
        return shipped.owns(self.origin.file)
