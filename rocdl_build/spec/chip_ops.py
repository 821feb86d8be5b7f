"""The table of which chips have an op, and in which forms."""

import functools
import itertools
import re
from collections.abc import Collection, Sequence

import msgspec

from rocdl_build.spec import shipped
from rocdl_build.spec.chips import chip_table, matcher
from rocdl_build.spec.origin import Origin


class _Entry(msgspec.Struct, frozen=True, kw_only=True, rename="kebab", forbid_unknown_fields=True):
    pass


class Offer(_Entry, frozen=True):
    chips: tuple[str, ...]
    # 0 for any.
    wave_size: int = 0
    # None for all.
    forms: tuple[str, ...] | None = None

    def serves(self, chip: str, wave_size: int) -> bool:
        return chip in chips_named(self.chips) and self.wave_size in (0, wave_size)

    def has(self, form: str) -> bool:
        return self.forms is None or form in spelt_out(self.forms)


class Rule(_Entry, frozen=True):
    ops: tuple[str, ...]
    spelling: str = ""
    only: str = ""
    over: dict[str, int] = {}
    has: tuple[Offer, ...] = ()
    because: str = ""
    instead: str = ""


class LoweredAs(_Entry, frozen=True):
    chips: tuple[str, ...]
    chipset: str
    ops: tuple[str, ...]


class AtomicLoop(_Entry, frozen=True):
    chips: tuple[str, ...]
    op: str
    types: tuple[str, ...]
    # The chip has the atomic, and it returns nothing.
    only_for_result: bool = False


class Table(_Entry, frozen=True):
    sets: dict[str, tuple[str, ...]]
    rule: tuple[Rule, ...]
    lowered_as: tuple[LoweredAs, ...]
    atomic_loop: tuple[AtomicLoop, ...]


@functools.cache
def table() -> Table:
    return msgspec.convert(shipped.table("data/chip-ops"), Table)


@functools.cache
def chips_named(selectors: tuple[str, ...]) -> frozenset[str]:
    """Unlike in a project, a family includes its generic targets."""
    wanted: set[str] = set()
    excluded: set[str] = set()
    for selector in selectors:
        names, _ = matcher(selector.removeprefix("!"), Origin(None))
        (excluded if selector.startswith("!") else wanted).update(names)
    return frozenset(wanted - excluded)


@functools.cache
def spelt_out(forms: tuple[str, ...]) -> tuple[str, ...]:
    """With each member of each set that a form names."""
    found = []
    for form in forms:
        names = sorted(set(re.findall(r"\{(\w+)\}", form)))
        for members in itertools.product(*(table().sets[name] for name in names)):
            found.append(single_spaced(form.format_map(dict(zip(names, members, strict=True)))))
    return tuple(found)


def single_spaced(text: str) -> str:
    return " ".join(text.split())


def show_chips(names: Collection[str]) -> str:
    """As in "gfx950 and gfx1100 to gfx1201". Generic targets are left out."""
    real = [chip.name for chip in chip_table().values() if not (chip.is_generic or chip.by_name_only)]
    parts = []
    for is_named, neighbours in itertools.groupby(real, key=names.__contains__):
        run = list(neighbours)
        if is_named:
            parts += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else run
    return listed(parts)


def listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
