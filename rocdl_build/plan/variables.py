"""The facts and options that one target gives a pipeline: what `${name}` and `when` can use."""

import math
import re
from collections.abc import Container, Mapping, Sequence
from typing import Any

import msgspec

from rocdl_build.errors import unknown
from rocdl_build.spec import shipped
from rocdl_build.spec.chips import Target
from rocdl_build.spec.formats import Value
from rocdl_build.spec.options import Option, Parameter, Setting, text_of
from rocdl_build.spec.origin import Origin, kebab
from rocdl_build.spec.pipeline import Pipeline
from rocdl_build.spec.rocm import OLDEST_ROCM, OldestRocm
from rocdl_build.spec.settings import WAVE64_SHORTHANDS, WAVE_SIZE, Layer, spellings

_REFERENCE = re.compile(r"\$\$|\$\{([^}]*)\}")


class Variables(msgspec.Struct, frozen=True):
    values: Mapping[str, Any]
    # The names whose value can differ between the targets of one kernel.
    per_target: frozenset[str]
    # Those of `values` that are parameters, as the user spelt them.
    params: Mapping[str, Value] = {}
    oldest_rocm: OldestRocm | None = None

    def look_up(self, name: str, origin: Origin) -> Any:
        if kebab(name) not in self.values:
            raise origin.error(unknown("option or chip fact", name, self.values))
        return self.values[kebab(name)]

    def expand(self, template: Any, origin: Origin) -> Any:
        """Fills in `${name}`, once: a value is never searched for further references."""
        if isinstance(template, list):
            items = [self.expand(item, origin) for item in template]
            flat = [part for item in items for part in (item if isinstance(item, list) else [item])]
            return [item for item in flat if item != ""]
        if not isinstance(template, str) or "$" not in template:
            return template
        if (whole := _REFERENCE.fullmatch(template)) and whole[1] is not None:
            return self.look_up(whole[1], origin)
        return _REFERENCE.sub(lambda m: "$" if m[1] is None else text_of(self.look_up(m[1], origin)), template)


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def references(template: Any) -> set[str]:
    return {kebab(name) for item in _items(template) for name in _REFERENCE.findall(str(item)) if name}


def resolve_variables(pipeline: Pipeline, layers: Sequence[Layer], target: Target) -> Variables:
    names = spellings(pipeline)
    chosen: dict[str, Setting] = {}
    scoped = set()
    for layer in layers:
        seen = set()
        for spelling, setting in layer.options.items():
            if (name := names.get(spelling)) is None:
                continue  # it is a parameter, or belongs to another kernel's pipeline
            if name in WAVE64_SHORTHANDS and name not in pipeline.options:
                wide = Option(name, "bool", False).convert(*setting)
                name, setting = WAVE_SIZE, Setting(64 if wide else 32, setting.origin)
            if name in seen:
                raise setting.origin.error(f"{name} is given twice, in two spellings")
            seen.add(name)
            if layer.scope is not None:
                scoped.add(name)
            if layer.applies_to(target):
                chosen[name] = setting
    if "features" in pipeline.options:  # its default can name a wave size too
        default = Setting(pipeline.options["features"].default, pipeline.origin / "option" / "features")
        values = _facts(target, {"features": default} | chosen)
    else:
        values = _facts(target, chosen)
    per_target = scoped | values.keys()
    for name, option in pipeline.options.items():
        origin = pipeline.origin / "option" / name
        if name in values:
            raise origin.error(f"'{name}' is a chip fact; give the option another name")
        if references(option.default) & per_target:
            per_target.add(name)
        fallback = Variables(values, frozenset()).expand(option.default, origin / "default")
        values[name] = option.convert(*chosen.get(name, (text_of(fallback), origin / "default")))
    oldest_rocm = _oldest_rocm(pipeline, chosen)
    if oldest_rocm:
        oldest_rocm.check_chip(target.chip.name)
    if oldest_rocm and "abi" in values:
        values["abi"] = oldest_rocm.abi(str(values["abi"]), is_default="abi" not in chosen)
    if OLDEST_ROCM in per_target:
        per_target.add("abi")
    oldest = shipped.table("chips")["generic-needs-abi"]
    if target.chip.is_generic and str(values.get("abi", oldest)) < str(oldest):
        origin = chosen["abi"].origin if "abi" in chosen else pipeline.origin / "option" / "abi"
        raise origin.error(f"{target.id} needs code object version {oldest // 100} (abi = {oldest})")
    params = _params(layers, target, {*values, *names})
    per_target |= {name for layer in layers if layer.scope is not None for name in layer.params}
    values |= {name: each.value for name, each in params.items()}
    return Variables(values, frozenset(per_target), {each.name: each.value for each in params.values()}, oldest_rocm)


def _oldest_rocm(pipeline: Pipeline, chosen: Mapping[str, Setting]) -> OldestRocm | None:
    if OLDEST_ROCM not in pipeline.options:
        return None
    default = Setting(pipeline.options[OLDEST_ROCM].default, pipeline.origin / "option" / OLDEST_ROCM)
    return OldestRocm.of(chosen.get(OLDEST_ROCM, default))


def _params(layers: Sequence[Layer], target: Target, taken: Container[str]) -> dict[str, Parameter]:
    chosen = {name: each for layer in layers if layer.applies_to(target) for name, each in layer.params.items()}
    for name, each in chosen.items():
        if any(isinstance(item, float) and not math.isfinite(item) for item in _items(each.value)):
            raise each.origin.error('MLIR has no word for this number; give its bits as a string, such as "0xFF800000"')
        if name in taken:
            raise each.origin.error(f"'{each.name}' is an option or a chip fact; set it outside `params`, or rename it")
    return dict(sorted(chosen.items()))


def _facts(target: Target, chosen: Mapping[str, Setting]) -> dict[str, Any]:
    chip = target.chip
    wave, feature = _wave(target, chosen)
    chipset = chip.chipset or chip.name
    return {
        "chip": chip.name,
        "chipset": chipset,
        "family": list(chip.family),
        "has": list(chip.has),
        "fp8": list(chip.fp8),
        "lds-bytes": chip.lds_bytes,
        "isa-version": int(chipset[3:-2]) * 1000 + int(chipset[-2], 16) * 100 + int(chipset[-1], 16),
        "xnack": target.xnack,
        "sramecc": target.sramecc,
        WAVE_SIZE: wave,
        "is-wave64": wave == 64,
        "wave-feature": feature,
    }


def _wave(target: Target, chosen: Mapping[str, Setting]) -> tuple[int, str]:
    """The real wave size, and the LLVM feature still needed to get it."""
    features = {int(size): name for size, name in shipped.table("chips")["wave-feature"].items()}
    requests = []
    if WAVE_SIZE in chosen:
        size = Option(WAVE_SIZE, "int", 0, tuple(features)).convert(*chosen[WAVE_SIZE])
        requests.append((int(size), chosen[WAVE_SIZE].origin))
    spelled = str(chosen["features"].value).split(",") if "features" in chosen else []
    requests += [(size, chosen["features"].origin) for size, name in features.items() if name in spelled]
    sizes = target.chip.wave_sizes
    wave = requests[0][0] if requests else sizes[0]
    for size, origin in requests:
        if size not in sizes:
            raise origin.error(
                f"{target.id} cannot run wave{size}, only wave{sizes[0]}; set wave-size in a [chip.NAME] table"
            )
        if size != wave:
            raise origin.error(f"this asks for wave{size}, and wave{wave} is asked for as well")
    return wave, "" if wave == sizes[0] or features[wave] in spelled else features[wave]
