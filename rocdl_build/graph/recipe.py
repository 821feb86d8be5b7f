"""A recipe is everything that decides a rule's result. Its key, its freshness and its `explain` text derive from it."""

import functools
import typing
from typing import ClassVar, Generic, Literal, Protocol, TypeVar

import msgspec

from rocdl_build.digests import Digest, digest, key_of
from rocdl_build.protocol import Job, R_co, Reply, Result

R = TypeVar("R", bound=Result)
# Each part of a recipe, by its field's name: as JSON where `explain` looks inside it, and else as a digest.
Fingerprint = dict[str, str]
# Where a result is worth keeping. Some are quicker to make than to fetch.
Kept = Literal["nowhere", "locally", "everywhere"]


class Part(msgspec.Struct, frozen=True):
    """Annotates a field of a recipe."""

    # What `explain` calls it. For a dict that is told entry by entry, "{}" stands for the entry's name.
    label: str
    # "change" gives "the source changed" and "value" gives "abi 500 → 600". The plurals do so for each entry.
    tell: Literal["change", "value", "changes", "values"] = "change"
    # False if it decides only what is done with the result, or if another part covers it.
    in_key: bool = True
    # It changes along with other parts, which say more.
    only_alone: bool = False


class Tools(Protocol):
    """All that a recipe may use, so that nothing outside it can reach its result."""

    @property
    def timeout(self) -> float:
        """The seconds that a program of the user's may take."""

    def read(self, content: Digest) -> bytes:
        """An input file, or a part of an earlier result."""

    def run(self, job: Job[R]) -> Reply[R]:
        """Raises JobFailed."""


class Recipe(msgspec.Struct, Generic[R_co], frozen=True, kw_only=True):
    """Each field is annotated with a Part, or named in `not_parts` if it has no bearing on the result."""

    not_parts: ClassVar[tuple[str, ...]] = ("apart",)

    # See Job.apart.
    apart: bool = False

    @property
    def kept(self) -> Kept:
        return "everywhere"

    def make(self, tools: Tools) -> Reply[R_co]:
        """Raises JobFailed."""
        raise NotImplementedError

    def fingerprint(self) -> Fingerprint:
        prints = {}
        for name, part in _parts(type(self)).items():
            encoded = msgspec.json.encode(getattr(self, name))
            prints[name] = digest(encoded) if part.tell == "change" else encoded.decode()
        return prints

    def key(self, toolchain: Digest, fingerprint: Fingerprint | None = None) -> Digest:
        """A caller that has the recipe's fingerprint can save making it again."""
        prints = fingerprint or self.fingerprint()
        keyed = [prints[name] for name, part in _parts(type(self)).items() if part.in_key]
        return key_of([type(self).__name__, toolchain, keyed])

    def changes_since(self, old: Fingerprint) -> list[str]:
        new, parts = self.fingerprint(), _parts(type(self))
        changed = [name for name in parts if old.get(name) != new[name]]
        telling = [name for name in changed if not parts[name].only_alone] or changed
        return [line for name in telling for line in _tell(parts[name], old.get(name), new[name])]


@functools.cache
def _parts(kind: type[Recipe[Result]]) -> dict[str, Part]:
    hints = typing.get_type_hints(kind, include_extras=True)
    return {name: hints[name].__metadata__[-1] for name in kind.__struct_fields__ if name not in kind.not_parts}


def _tell(part: Part, old: str | None, new: str) -> list[str]:
    if part.tell == "change":
        return [f"{part.label} changed"]
    if part.tell == "value":
        return [f"{part.label} {old or 'unset'} → {new}"]
    before, after = _entries(old or "{}"), _entries(new)
    names = [name for name in after | before if before.get(name) != after.get(name)]
    if not names:
        return ["the order of its inputs changed"]
    if part.tell == "changes":
        return [f"{part.label.format(name)} changed" for name in names]
    return [f"{part.label.format(name)} {before.get(name, 'unset')} → {after.get(name, 'unset')}" for name in names]


def _entries(text: str) -> dict[str, str]:
    entries = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    return {name: bytes(value).decode() for name, value in entries.items()}
