"""Arguments that lie alike on all targets, and yet mean something else on some."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rocdl_build.artifacts.header.function import Function, Storage
from rocdl_build.artifacts.manifest import SourceArgument
from rocdl_build.artifacts.shaped_type import parse_shaped


class Difference(NamedTuple):
    text: str
    # Each chip has its own fp8 formats, so a source cannot avoid that difference.
    is_expected: bool = False


def differences(function: Function) -> Iterator[Difference]:
    def by_target(values: Iterable[str]) -> str:
        return ", ".join(f"{value} on {target}" for value, target in zip(values, function.infos, strict=True))

    columns = list(zip(*function.arguments, strict=False))
    for position, column in enumerate(columns):
        elsewhere = {each.name for other in columns if other is not column for each in other}
        if any(each.name in elsewhere for each in column):
            yield Difference(f"argument {position} is {by_target(f'%{each.name}' for each in column)}")
        kinds = list(map(_content, column, function.storage))
        if len(set(kinds)) > 1:
            is_only_fp8 = len({re.sub(r"f8E\w+", "f8", kind) for kind in kinds}) == 1
            yield Difference(f"argument {position} holds {by_target(kinds)}", is_only_fp8)
        if len(set(layouts := list(map(_layout, column)))) > 1:
            yield Difference(f"argument {position} has {by_target(layouts)}")


def _content(argument: SourceArgument, storage: Storage) -> str:
    if argument.element is None:
        return argument.type
    if "index" in argument.element:
        return f"{storage.index_bits}-bit {argument.element}"
    if storage.packs_sub_byte and re.fullmatch(r"[su]?i[1-7]|f[46]E\w+", argument.element):
        return f"packed {argument.element}"
    return argument.element


def _layout(argument: SourceArgument) -> str:
    shaped = parse_shaped(argument.type)
    found = shaped and re.search(r"strided<[^>]*>|affine_map<.*\)>", shaped.rest)
    return found[0] if found else "the default layout"
