"""Fills in a template in Jinja's sandbox, and keeps track of which of its lines became which.

Import it only where a template is at hand: loading Jinja would be much of a quiet build.
"""

import functools
import re
import traceback
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import jinja2
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from rocdl_build import limits
from rocdl_build.errors import ConfigError, unknown
from rocdl_build.spec.options import as_text
from rocdl_build.spec.templates import identifier

# Stands at the end of each line while it is rendered, with the line's number. No text of the user's has a NUL.
_MARK = re.compile("\0(\\d+)\0")
_JINJAS_FILE = "<template>"


class Rendered(NamedTuple):
    text: str
    # For each line of the text: the template's line, and the last column up to which the two are the same.
    lines: list[tuple[int, int]]


class _LineMarks(Extension):
    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for token in stream:
            if token.type != "data":
                yield token
                continue
            *whole_lines, rest = token.value.split("\n")
            marked = (f"{line}\0{number}\0\n" for number, line in enumerate(whole_lines, token.lineno))
            yield Token(token.lineno, token.type, "".join(marked) + rest)


class _Items(list[Any]):
    """A list that will not be compared with a word, since `family == "cdna"` would just never hold."""

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            raise TypeError(f'this is a list; ask `"{other}" in` it')
        return super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset("*+")

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        """With a number in quotes, `tile * 2` would be "6464"."""
        for operand in (left, right):
            if isinstance(operand, str) and operand.isdecimal():
                raise TypeError(f'"{operand}" is a string; set the number without quotes, or join strings with ~')
        return super().call_binop(context, operator, left, right)


def _spelt(value: Any) -> Any:
    """As MLIR reads it."""
    if isinstance(value, list | tuple):
        return ", ".join(str(_spelt(item)) for item in value)
    if isinstance(value, float):
        return re.sub(r"^(-?\d+)e", r"\1.0e", repr(value))
    if isinstance(value, jinja2.Undefined):
        return value  # printing it raises the error
    if not isinstance(value, bool | int | str):
        raise TypeError(f"this gives a {type(value).__name__}, which has no spelling")
    return as_text(value)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = _Sandbox(
        variable_start_string="${",
        variable_end_string="}",
        block_start_string="${%",
        block_end_string="%}",
        comment_start_string="${#",
        comment_end_string="#}",
        line_statement_prefix="//$",
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        finalize=_spelt,
        extensions=[_LineMarks],
        loader=jinja2.DictLoader({}),
    )
    # A build must give the same bytes each time.
    del environment.filters["random"], environment.globals["lipsum"]
    environment.globals |= {"min": min, "max": max}
    return environment


@functools.lru_cache(64)
def _compiled(text: str) -> jinja2.Template:
    return _environment().from_string(text)


def _as_jinja(text: str, names: Mapping[str, Any]) -> str:
    """`$${` is a plain `${`, and a name that stands alone may have its hyphens, as in a pipeline."""

    def respelt(found: re.Match[str]) -> str:
        if found[1] is None:
            return '${"${"}'
        return f"${{{identifier(found[1])}}}" if identifier(found[1]) in names else found[0]

    return re.sub(r"\$\$\{|\$\{\s*([\w-]+)\s*\}", respelt, text)


def render(text: str, values: Mapping[str, Any], file: str) -> Rendered:
    """Raises ConfigError, at the template's line."""
    if "\0" in text:
        raise ConfigError("not a template: the file has NUL bytes (UTF-16 needs its BOM)", file)
    names = {identifier(name): _Items(value) if isinstance(value, list) else value for name, value in values.items()}
    pieces, size = [], 0
    try:
        for piece in _compiled(_as_jinja(text, names) + "\n").generate(names):
            pieces.append(piece)
            if (size := size + len(piece)) > limits.SOURCE_BYTES:
                raise OverflowError(f"the result is over the limit of {limits.SOURCE_BYTES // 2**20} MiB")
    except jinja2.TemplateSyntaxError as error:
        raise ConfigError(f"in the template: {error.message}", file, error.lineno) from None
    except Exception as error:  # an expression can raise anything
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == _JINJAS_FILE]
        raise ConfigError(_cause(error, names), file, (lines[-1] if lines else 0) or 0) from None
    return _without_marks("".join(pieces), text.split("\n"))


def _cause(error: Exception, names: Mapping[str, Any]) -> str:
    if found := re.fullmatch(r"'(\w+)' is undefined", str(error)):
        return unknown("parameter, option or chip fact", found[1], names)
    if isinstance(error, jinja2.TemplateNotFound):
        return "a template cannot include another file; put shared functions in a `link` library"
    return f"in the template: {error}"


def _without_marks(marked: str, template: list[str]) -> Rendered:
    texts, origins, number = [], [], len(template)
    # Backwards, since the lines inside a value have no mark, and belong with the next one.
    for line in reversed(marked.removesuffix("\n").split("\n")):
        number = int(marks[-1]) if (marks := _MARK.findall(line)) else number
        texts.append(_MARK.sub("", line))
        origins.append((number, len(template[number - 1].partition("${")[0]) + 1))
    return Rendered("\n".join(reversed(texts)), origins[::-1])
