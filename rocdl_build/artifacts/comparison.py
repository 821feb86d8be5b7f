"""What changed between two manifests, and which of the changes a gate forbids."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import msgspec

from rocdl_build.artifacts.figures import worsening
from rocdl_build.artifacts.manifest import Manifest

# "skipped" is for a target that a failed or partial build, the old or the new, does not list.
Status = Literal["changed", "added", "removed", "skipped"]
_Key = tuple[str, str, str, str]


class Change(msgspec.Struct, frozen=True):
    kernel: str
    module: str
    function: str
    target: str
    status: Status
    # The old and the new value of each that differs.
    figures: dict[str, tuple[Any, Any]] = {}
    # Those of them that fail the gate.
    worse: tuple[str, ...] = ()


class Tolerance(NamedTuple):
    amount: float = 0
    is_percent: bool = False

    def allows(self, name: str, old: int, new: int) -> bool:
        worse_by = worsening(name, old, new)
        return 100 * worse_by <= self.amount * old if self.is_percent else worse_by <= self.amount


def compare(old: Manifest, new: Manifest, gate: Mapping[str, Tolerance]) -> Iterator[Change]:
    before, after = _figures(old), _figures(new)
    for key in sorted(before.keys() | after.keys()):
        if key not in before:
            yield Change(*key, "skipped" if _skips(old, key) else "added")
        elif key not in after:
            yield Change(*key, "skipped" if _skips(new, key) else "removed")
        elif figures := _differing(before[key], after[key]):
            yield Change(*key, "changed", figures, tuple(name for name in gate if _fails(name, figures, gate[name])))


def have_common_function(old: Manifest, new: Manifest) -> bool:
    return not _figures(old).keys().isdisjoint(_figures(new))


def lacks(manifest: Manifest, name: str) -> bool:
    """Whether an older release wrote it without that figure."""
    return any(getattr(info, name) is None for *_, info in manifest.entry_points())


def _figures(manifest: Manifest) -> dict[_Key, dict[str, Any]]:
    return {
        (kernel, module, info.name, target): msgspec.to_builtins(info)
        | {"sha256": manifest.kernels[kernel].targets[target].modules[module].sha256}
        for kernel, module, target, info in manifest.entry_points()
    }


def _skips(manifest: Manifest, key: _Key) -> bool:
    kernel, _, _, target = key
    return not manifest.complete and (kernel not in manifest.kernels or target not in manifest.kernels[kernel].targets)


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    return {name: (was, new[name]) for name, was in old.items() if was != new[name] and None not in (was, new[name])}


def _fails(name: str, figures: Mapping[str, tuple[Any, Any]], tolerance: Tolerance) -> bool:
    if name == "scratch" and "unbounded_stack" in figures:
        return bool(figures["unbounded_stack"][1])
    return name in figures and not tolerance.allows(name, *figures[name])
