"""A kernel's matrix: its mixes of values, less those that it excludes."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rocdl_build import limits
from rocdl_build.errors import unknown
from rocdl_build.spec import chips
from rocdl_build.spec.formats import Axis, Scalar, Value
from rocdl_build.spec.options import Setting, as_text
from rocdl_build.spec.origin import Origin, kebab

_EXCLUDE = "exclude"


class Mix(NamedTuple):
    settings: dict[str, Setting]
    targets: tuple[chips.Target, ...]


class _Exclusion(NamedTuple):
    # For each axis that it names, the values as text.
    values: dict[str, set[str]]
    targets: frozenset[chips.Target]


def folder_text(value: Scalar) -> str:
    return re.sub(r"[^\w.+-]", "_", as_text(value))


def mixes(matrix: Mapping[str, Axis], targets: Sequence[chips.Target], origin: Origin) -> list[Mix]:
    axes: dict[str, list[Scalar]] = {}
    excluded: list[dict[str, Value]] = []
    for key, given in sorted(matrix.items()):
        items = given if isinstance(given, list) else [given]
        tables = [item for item in items if isinstance(item, dict)]
        if key == _EXCLUDE and len(tables) == len(items):
            excluded = tables
        elif tables:
            raise (origin / key).error(f"expected values; only `{_EXCLUDE}` is a list of tables")
        elif not items:
            raise (origin / key).error("needs at least one value")
        else:
            axes[key] = [item for item in items if not isinstance(item, dict)]
    if (size := math.prod(map(len, axes.values()))) > limits.VARIANTS_PER_KERNEL:
        raise origin.error(f"{size} variants is over the limit of {limits.VARIANTS_PER_KERNEL}")
    exclusions = [_exclusion(table, axes, targets, origin / _EXCLUDE) for table in excluded]
    if found := list(_remaining(axes, exclusions, targets, origin)):
        return found
    raise (origin / _EXCLUDE).error("excludes every mix")


def _remaining(
    axes: Mapping[str, list[Scalar]], exclusions: Sequence[_Exclusion], targets: Sequence[chips.Target], origin: Origin
) -> Iterator[Mix]:
    for values in itertools.product(*axes.values()):
        settings = {kebab(key): Setting(value, origin / key) for key, value in zip(axes, values, strict=True)}
        left_out: set[chips.Target] = set()
        for exclusion in exclusions:
            if all(as_text(settings[key].value) in texts for key, texts in exclusion.values.items()):
                left_out |= exclusion.targets
        if not left_out:
            yield Mix(settings, tuple(targets))
        elif kept := tuple(target for target in targets if target not in left_out):
            yield Mix(settings, kept)


def _exclusion(
    table: Mapping[str, Value], axes: Mapping[str, list[Scalar]], targets: Sequence[chips.Target], origin: Origin
) -> _Exclusion:
    known = {kebab(key): set(map(as_text, values)) for key, values in axes.items()}
    values, chosen = {}, frozenset(targets)
    for key, given in table.items():
        texts = set(map(as_text, given if isinstance(given, list) else [given]))
        if key in ("chip", "chips"):
            matchers = [chips.matcher(text, origin) for text in sorted(texts)]
            chosen = frozenset(target for target in targets if any(chips.matches(target, *each) for each in matchers))
        elif kebab(key) not in known:
            raise origin.error(unknown("key of the matrix", key, [*axes, "chip"]))
        elif strangers := sorted(texts - known[kebab(key)]):
            raise origin.error(f"the matrix has no {key} = {strangers[0]}, so this would exclude nothing")
        else:
            values[kebab(key)] = texts
    return _Exclusion(values, chosen)
