"""Reads a TOML file into one of the format types, key by key, so that every error has its key."""

import functools
import re
import typing
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import tomli

from rocdl_build import limits
from rocdl_build.errors import ConfigError, unknown
from rocdl_build.files import read_text, shown
from rocdl_build.spec.formats import FORMAT_VERSION, Axis, ChipTable, KernelChipTable, KernelTable, OpenTable
from rocdl_build.spec.origin import Origin, kebab

T = TypeVar("T", bound=msgspec.Struct)


def read_toml(path: Path, kind: type[T]) -> tuple[T, Origin]:
    text = read_text(path, limits.TOML_BYTES)
    try:
        raw = tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        # Spelled out, since the culprit can be invisible: a no-break space, say.
        found = f", at {text[error.pos]!a}" if error.pos < len(text) else ""
        raise ConfigError(f"invalid TOML: {error.msg}{found}", shown(path), error.lineno, error.colno) from None
    except (RecursionError, ValueError) as error:
        raise ConfigError(f"invalid TOML: {error}", shown(path)) from None
    origin = Origin(path, (), text)
    if str(version := raw.get("version", FORMAT_VERSION)) != str(FORMAT_VERSION):
        raise (origin / "version").error(
            f"this release reads format version {FORMAT_VERSION}, not {version!r}; upgrade rocdl-build"
        )
    return _struct(raw, kind, origin), origin


@functools.cache
def _fields(kind: type[msgspec.Struct]) -> dict[str, tuple[str, Any]]:
    return {item.encode_name: (item.name, item.type) for item in msgspec.structs.fields(kind)}


def keys_of(kind: type[msgspec.Struct]) -> list[str]:
    return list(_fields(kind))


def misplaced(key: str) -> str | None:
    """The message for a kernel's key that stands where it means nothing."""
    if key in _fields(KernelTable) and key not in _fields(ChipTable):
        scope = (
            " and [kernel.NAME.chip.NAME]" if key in _fields(KernelChipTable) else ", for all of that kernel's chips"
        )
        return f"'{key}' cannot be set here; it is a key of [kernel.NAME]{scope}"
    return None


def _struct(raw: Any, kind: type[T], origin: Origin) -> T:
    fields = _fields(kind)
    values: dict[str, Any] = {}
    loose = {}
    for key, value in _table(raw, origin).items():
        if kebab(key) in fields:
            name, annotation = fields[kebab(key)]
            if name in values:
                raise (origin / key).error("is given twice, in two spellings")
            values[name] = _value(value, annotation, origin / key)
        elif not issubclass(kind, OpenTable):
            raise (origin / key).error(unknown("key", key, fields))
        elif not isinstance(value, dict | list):
            loose[key] = value
        else:
            if_option = "; if it is an option, give it one value, not a list" if isinstance(value, list) else ""
            raise (origin / key).error(misplaced(kebab(key)) or unknown("key", key, fields) + if_option)
    if loose:
        if twice := loose.keys() & values.get("options", {}).keys():
            raise (origin / min(twice)).error("is given twice, here and in the options table")
        values["options"] = values.get("options", {}) | _value(loose, fields["options"][1], origin)
    return kind(**values)


def _table(raw: Any, origin: Origin) -> dict[str, Any]:
    if not isinstance(raw, dict):
        raise origin.error(f"expected a table, got {raw!r}")
    return raw


def _value(raw: Any, annotation: Any, origin: Origin) -> Any:
    annotation = _without_none(annotation)
    if typing.get_origin(annotation) is dict:
        item = typing.get_args(annotation)[1]
        return {key: _value(value, item, origin / key) for key, value in _table(raw, origin).items()}
    if isinstance(annotation, msgspec.StructMeta):
        return _struct(raw, typing.cast(type[msgspec.Struct], annotation), origin)
    try:
        if re.search("[\0\ud800-\udfff]", "".join(_strings(raw))):
            raise origin.error("holds a NUL or a byte that is not UTF-8; save the file as UTF-8")
        try:
            return msgspec.convert(raw, annotation)
        except msgspec.ValidationError:
            if not isinstance(raw, str):
                raise
            return msgspec.convert(raw, annotation, strict=False)
    except msgspec.ValidationError as error:
        cause = str(error).split(" - at ")[0].replace(" | null", "").replace("`", "").replace("object", "table")
        raise origin.error(f"{cause[0].lower()}{cause[1:]} ({raw!r})") from None


@functools.cache
def _without_none(annotation: Any) -> Any:
    """The table that an optional table is, so that it too is read key by key."""
    choices = [each for each in typing.get_args(annotation) if each is not type(None)]
    if len(choices) != 1 or type(None) not in typing.get_args(annotation):
        return annotation
    bare = typing.get_args(choices[0])[0] if typing.get_origin(choices[0]) is typing.Annotated else choices[0]
    return bare if isinstance(bare, msgspec.StructMeta) or bare == dict[str, Axis] else annotation


def _strings(raw: Any) -> list[str]:
    if isinstance(raw, dict):
        raw = [*raw, *raw.values()]
    if isinstance(raw, list):
        return [text for item in raw for text in _strings(item)]
    return [raw] if isinstance(raw, str) else []
