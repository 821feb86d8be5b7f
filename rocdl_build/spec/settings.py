"""Layers of options, parameters and budgets, and the one order in which they override each other."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from rocdl_build.errors import unknown
from rocdl_build.spec import chips, params
from rocdl_build.spec.formats import KernelTable, ProjectFile, Scalar
from rocdl_build.spec.options import Parameter, Setting
from rocdl_build.spec.origin import Origin, kebab
from rocdl_build.spec.pipeline import Pipeline
from rocdl_build.spec.toml_file import misplaced

WAVE_SIZE = "wave-size"
# Shorthand for the wave size, in a pipeline that gives these names no meaning of its own.
WAVE64_SHORTHANDS = ("wave64", "hsaco-wave64")
# Options that name a chip, and so belong to the matrix.
CHIP_SPELLINGS = ("chip", "hsaco-chip")
Scope = tuple[frozenset[str], dict[str, str]]


class Layer(msgspec.Struct, frozen=True, eq=False):
    options: Mapping[str, Setting]
    budget: Mapping[str, int] = {}
    # The chips and switches that the layer is for; None means every target.
    scope: Scope | None = None
    params: Mapping[str, Parameter] = {}

    def applies_to(self, target: chips.Target) -> bool:
        return self.scope is None or chips.matches(target, *self.scope)


def given(table: msgspec.Struct) -> dict[str, Any]:
    return {kebab(key): value for key, value in msgspec.structs.asdict(table).items() if value is not None}


def settings_of(options: Mapping[str, Scalar], origin: Origin) -> dict[str, Setting]:
    settings = {}
    for key, value in options.items():
        if kebab(key) in settings:
            raise (origin / key).error("is given twice, in two spellings")
        settings[kebab(key)] = Setting(value, origin / key)
    return settings


def take_chips(settings: dict[str, Setting]) -> list[str]:
    return [str(settings.pop(name).value) for name in CHIP_SPELLINGS if name in settings]


def widest_first(selectors: Iterable[str], origin: Origin) -> list[tuple[str, Scope]]:
    """The names of chip tables, in the order in which they override each other."""
    scopes = [(selector, chips.matcher(selector, origin / "chip" / selector)) for selector in selectors]
    return sorted(scopes, key=lambda item: (len(item[1][1]), -len(item[1][0])))


def scoped_layers(settings: Mapping[str, Setting], table: ProjectFile | KernelTable, origin: Origin) -> list[Layer]:
    """A table's own layer, then those of its chip tables."""
    layers = [Layer(settings, given(table.budget), None, params.declared(table.params, origin / "params"))]
    for selector, scope in widest_first(table.chip, origin):
        own, here = table.chip[selector], origin / "chip" / selector
        declared = params.declared(own.params, here / "params")
        layers.append(Layer(settings_of(own.options, here), given(own.budget), scope, declared))
    return layers


def spellings(pipeline: Pipeline) -> dict[str, str]:
    """Each accepted spelling, with the option that it sets."""
    names = {name: name for name in (WAVE_SIZE, *WAVE64_SHORTHANDS)}
    for option in pipeline.options.values():
        names |= dict.fromkeys((option.name, *option.aliases), option.name)
    return names


def check_names(layers: Iterable[Layer], pipelines: Iterable[Pipeline], keys: Iterable[str] = ()) -> None:
    """An option is known if one of the pipelines that the layers reach declares it."""
    known = {name for pipeline in pipelines for name in spellings(pipeline)}
    for layer in layers:
        for name, setting in layer.options.items():
            if name not in known:
                raise setting.origin.error(misplaced(name) or unknown("option", name, [*known, *keys]))
