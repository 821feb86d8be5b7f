"""The chip table, and the names that select targets from it."""

import fnmatch
import functools
import re
from collections.abc import Iterable

import msgspec

from rocdl_build.errors import unknown
from rocdl_build.spec import shipped
from rocdl_build.spec.origin import Origin

SWITCHES = ("sramecc", "xnack")


class Chip(msgspec.Struct, frozen=True, rename="kebab", forbid_unknown_fields=True):
    name: str
    mach: int
    family: tuple[str, ...]
    wave_sizes: tuple[int, ...]
    lds_bytes: int
    has: tuple[str, ...] = ()
    switches: tuple[str, ...] = ()
    fp8: tuple[str, ...] = ()
    products: tuple[str, ...] = ()
    generic: str = ""
    # What `chipset=` options are given, where they refuse the chip's own name.
    chipset: str = ""
    by_name_only: bool = False

    @property
    def is_generic(self) -> bool:
        return self.name.endswith("-generic")


class Target(msgspec.Struct, frozen=True):
    """A chip with its xnack and sramecc switches: "+", "-", or "" for code that runs either way."""

    chip: Chip
    sramecc: str = ""
    xnack: str = ""

    @property
    def switches(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in SWITCHES if getattr(self, name)}

    @property
    def id(self) -> str:
        if not (self.sramecc or self.xnack):
            return self.chip.name
        return self.chip.name + "".join(f":{name}{sign}" for name, sign in self.switches.items())

    @property
    def folder(self) -> str:
        return self.id.replace(":", "-")


@functools.cache
def chip_table() -> dict[str, Chip]:
    data = shipped.table("chips")
    chips = {}
    for name, own in data["chip"].items():
        facts = {"name": name, **data["series"][own["series"]], **own}
        del facts["series"]
        chips[name] = msgspec.convert(facts, Chip)
    return chips


def _squeezed(name: str) -> str:
    brands = shipped.table("chips")["brands"]
    return "".join(word for word in re.split(r"[\s_-]", name.lower()) if word not in brands)


@functools.cache
def _by_product() -> dict[str, Chip]:
    return {_squeezed(product): chip for chip in chip_table().values() for product in chip.products}


def _chips_named(name: str, origin: Origin) -> tuple[list[Chip], bool]:
    """The chips that a name stands for, and whether it names a group."""
    table = chip_table()
    if name in table:
        return [table[name]], False
    if chip := _by_product().get(_squeezed(name)):
        return [chip], False
    group = [chip for chip in table.values() if name in chip.family or fnmatch.fnmatchcase(chip.name, name)]
    if not group:
        raise origin.error(_unknown_chip(name))
    return group, True


def _unknown_chip(name: str) -> str:
    """A product is never suggested: the nearest name can be another chip's, as with rx6500xt and rx5500xt."""
    if re.search(r"\d\d", name) and not name.startswith("g"):
        return f"unknown chip '{name}'; give its gfx name, which `rocminfo` prints (`rocdl-build chips` lists products)"
    table = chip_table()
    return unknown("chip", name, [*table, *(family for chip in table.values() for family in chip.family)])


def _parse(selector: str, origin: Origin) -> tuple[list[Chip], bool, dict[str, str]]:
    name, *features = (part.strip() for part in selector.lower().split(":"))
    chips, is_group = _chips_named(name, origin)
    switches: dict[str, str] = {}
    for feature in features:
        switch, sign = feature[:-1], feature[-1:]
        if switch not in SWITCHES or sign not in ("+", "-"):
            known = [switch + sign for switch in SWITCHES for sign in "+-"]
            raise origin.error(f"'{selector}': {unknown('target feature', feature, known)}")
        if switch in switches:
            raise origin.error(f"'{selector}' sets {switch} twice")
        switches[switch] = sign
    return chips, is_group, switches


def matcher(selector: str, origin: Origin) -> tuple[frozenset[str], dict[str, str]]:
    """The chip names and switches that a `[chip.X]` table or an exclusion applies to."""
    chips, _, switches = _parse(selector, origin)
    return frozenset(chip.name for chip in chips), switches


def matches(target: Target, names: frozenset[str], switches: dict[str, str]) -> bool:
    return target.chip.name in names and switches.items() <= target.switches.items()


def select_targets(selectors: Iterable[str], origin: Origin) -> tuple[Target, ...]:
    """Targets in the chip table's order, so that the order of a list changes no output."""
    wanted: set[Target] = set()
    excluded = []
    for selector in (part.strip() for text in selectors for part in text.split(",")):
        if selector.startswith(("!", "-")):
            excluded.append(matcher(selector[1:], origin))
            continue
        chips, is_group, switches = _parse(selector, origin)
        if is_group:
            chips = [chip for chip in chips if not (chip.is_generic or chip.by_name_only)] or chips
        for chip in chips:
            if lacking := sorted(switches.keys() - set(chip.switches)):
                raise origin.error(f"'{selector}': {chip.name} has no {lacking[0]} setting")
            wanted.add(Target(chip, **switches))
    kept = [target for target in wanted if not any(matches(target, *rule) for rule in excluded)]
    if not kept:
        raise origin.error("selects no chip; name one, such as gfx942 (`rocdl-build chips` lists them)")
    return in_table_order(kept)


def in_table_order(targets: Iterable[Target]) -> tuple[Target, ...]:
    order = list(chip_table())
    return tuple(sorted(targets, key=lambda target: (order.index(target.chip.name), target.id)))


def bundle_conflict(targets: Iterable[Target]) -> str | None:
    """In one bundle, the targets of a chip must all set a switch or all leave it open."""
    first: dict[str, Target] = {}
    for target in targets:
        other = first.setdefault(target.chip.name, target)
        if differing := sorted(other.switches.keys() ^ target.switches.keys()):
            return (
                f"a bundle cannot hold both {other.id} and {target.id}, because only one of them sets "
                f"{differing[0]}; set it in both, or turn bundles off (output.bundle = false, --no-bundle)"
            )
    return None
