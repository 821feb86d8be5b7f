"""The shipped rewrites. Each file holds one subclass of `Rewrite`, and the file's name is the rewrite's."""

import functools
import importlib
from collections.abc import Mapping
from typing import Any

import msgspec

from rocdl_build.errors import unknown
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.spec import shipped

__all__ = ["BadOption", "Rewrite", "load"]


class BadOption(Exception):
    """A step's `with` does not suit its rewrite. `key` is "" if no one key is to blame."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(key, message)
        self.key = key
        self.message = message

    def __str__(self) -> str:
        return self.message


def load(name: str, options: Mapping[str, Any]) -> Rewrite:
    """The rewrite called `name`, such as "scalar-math", with `options` spelled as in a pipeline file."""
    rewrite_class, fields = _class_of(name), _fields_of(name)
    arguments = {}
    for key, value in options.items():
        if key not in fields:
            raise BadOption(key, f"{name}: {unknown('option', key, fields)}")
        try:
            arguments[fields[key].name] = msgspec.convert(value, fields[key].type)
        except msgspec.ValidationError as error:
            raise BadOption(key, f"{name} does not take {key} = {value!r}: {error}") from None
    for key, field in fields.items():
        if field.required and key not in options:
            raise BadOption(key, f"{name} needs the option '{key}'")
    return rewrite_class(**arguments)


@functools.cache
def _fields_of(name: str) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(_class_of(name))}


@functools.cache
def _class_of(name: str) -> type[Rewrite]:
    if name not in shipped.rewrite_names():
        raise BadOption("", unknown("rewrite", name, shipped.rewrite_names()))
    module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
    classes = [item for item in vars(module).values() if isinstance(item, type) and issubclass(item, Rewrite)]
    own = [item for item in classes if item.__module__ == module.__name__]
    if len(own) != 1:
        raise TypeError(f"{module.__name__} must define one subclass of Rewrite, not {len(own)}")
    return own[0]
