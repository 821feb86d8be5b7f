"""Arguments that lie alike on all targets, and yet mean something else on some."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rocdl_build.artifacts.header.function import Function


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
        kinds = [each.element or each.type for each in column]
        if len(set(kinds)) > 1:
            is_only_fp8 = len({re.sub(r"f8E\w+", "f8", kind) for kind in kinds}) == 1
            yield Difference(f"argument {position} holds {by_target(kinds)}", is_only_fp8)
