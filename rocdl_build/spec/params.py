"""Parameters: values that a project names itself, for templates, generators and pipelines."""

import contextlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence

import msgspec

from rocdl_build.spec.formats import Scalar, Value
from rocdl_build.spec.options import Option, Parameter, Setting
from rocdl_build.spec.origin import Origin, kebab

_TYPE_NAMES = {bool: "bool", int: "int", float: "float", str: "string"}


def declared(table: Mapping[str, Value], origin: Origin) -> dict[str, Parameter]:
    """By their names with hyphens, as options are."""
    found: dict[str, Parameter] = {}
    for name, value in table.items():
        if not re.fullmatch(r"[A-Za-z_][\w-]*", name, re.ASCII):
            raise (origin / name).error("a parameter's name has letters, digits, `_` and `-`, and no digit first")
        if found.setdefault(kebab(name), Parameter(name, value, origin / name)).name != name:
            raise (origin / name).error("is given twice, in two spellings")
    return found


def among(
    settings: Mapping[str, Setting], known: Iterable[Parameter], is_undeclared: Callable[[str], bool]
) -> dict[str, Parameter]:
    """Those of a matrix's or the command line's settings that are parameters."""
    models = {kebab(each.name): each for each in known}
    found = {}
    for name, (value, origin) in settings.items():
        model = models.get(name)
        if model is None and not is_undeclared(name):
            continue
        spelling = model.name if model else origin.key[-1] if origin.file else name.replace("-", "_")
        is_from_command_line = origin.file is None and isinstance(value, str)
        typed = _typed(name, str(value), model, origin) if is_from_command_line else value
        found[name] = Parameter(spelling, typed, origin)
    return found


def _typed(name: str, text: str, model: Parameter | None, origin: Origin) -> Value:
    if model is None:
        return _guessed(text)
    if isinstance(model.value, list):
        return [_guessed(item.strip()) for item in text.split(",") if item.strip()]
    return Option(name, _TYPE_NAMES[type(model.value)], model.value).convert(text, origin)


def _guessed(text: str) -> Scalar:
    kinds: Sequence[type[Scalar]] = (int, float, bool)
    for kind in kinds:
        with contextlib.suppress(msgspec.DecodeError):
            return msgspec.json.decode(text.lower(), type=kind)
    return text
