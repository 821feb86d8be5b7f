"""MLIR's textual pass pipelines, written and read."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

TOP = "builtin.module"


class PassCall(NamedTuple):
    nest: tuple[str, ...]
    name: str
    options: dict[str, str]


def quote(value: str) -> str:
    """Keeps a value one value. MLIR has no escapes, so some text cannot be passed at all."""
    if re.fullmatch(r"[\w.+:/-]+", value):
        return value
    depths = list(itertools.accumulate((char == "{") - (char == "}") for char in value))
    marks = [mark for mark in "\"'" if mark not in value]
    if not marks or (depths and (min(depths) < 0 or depths[-1])):
        raise ValueError(f"MLIR cannot take {value!r} as a pass option: its braces or quotes do not pair up")
    return f"{marks[0]}{value}{marks[0]}"


def pass_text(name: str, options: Mapping[str, str]) -> str:
    words = [f"{key}={quote(value)}" for key, value in options.items()]
    return f"{name}{{{' '.join(words)}}}" if words else name


def nested(passes: Iterable[tuple[tuple[str, ...], str]], anchor: str = TOP) -> str:
    """Joins (nest, text) pairs, with neighbours sharing one nest."""
    parts = []
    for outer, group in itertools.groupby(passes, key=lambda item: item[0][:1]):
        if outer:
            parts.append(nested([(nest[1:], text) for nest, text in group], outer[0]))
        else:
            parts += [text for _, text in group]
    return f"{anchor}({','.join(parts)})"


def _split(text: str, separators: str) -> Iterator[str]:
    """Splits outside quotes and brackets."""
    depth, start = 0, 0
    for token in re.finditer(r""""[^"]*"|'[^']*'|.""", text, re.DOTALL):
        depth += (token[0] in "({") - (token[0] in ")}")
        if depth < 0:
            raise ValueError(f"unexpected '{token[0]}' after '{text[: token.start()][-40:]}'")
        if depth == 0 and token[0] in separators:
            yield text[start : token.start()]
            start = token.end()
    if depth:
        raise ValueError(f"a bracket in '{text[start:][:40]}' is never closed")
    yield text[start:]


def parse_passes(text: str, nest: tuple[str, ...] = ()) -> list[PassCall]:
    calls = []
    for element in filter(None, map(str.strip, _split(text, ","))):
        if not (match := re.fullmatch(r"([\w.-]+)\s*(?:\((.*)\)|\{(.*)\})?", element, re.DOTALL)):
            raise ValueError(f"'{element[:60]}' is neither a pass nor a nest")
        name, inner, options = match.groups()
        if inner is not None:
            if len(nest) > 8:
                raise ValueError("the passes are nested too deeply")
            calls += parse_passes(inner, nest if name == TOP and not nest else (*nest, name))
            continue
        words = (word.partition("=") for word in _split(options or "", " \t\n") if word)
        calls.append(PassCall(nest, name, {key: _bare(value) if sign else "true" for key, sign, value in words}))
    return calls


def _bare(value: str) -> str:
    return value[1:-1] if value[:1] + value[-1:] in ('""', "''", "{}") else value
