"""The functions and globals of a module of LLVM IR, read from the text that LLVM prints."""

import itertools
import re
from collections.abc import Iterable, Mapping

import msgspec

from rocdl_build.mlir_text import split_list

_NAME = r'(?:"[^"]*"|[\w$.-]+)'
_FUNCTION = re.compile(rf"^(define|declare) ([^@\n]*)@({_NAME})(\(.*)((?:(?<=\{{)\n(?:.*\n)*?\}}$)?)", re.MULTILINE)
_GLOBAL = re.compile(rf"^@({_NAME}) = ([^@\n]*?)\b(global|constant|alias) (.*)", re.MULTILINE)
_TYPE_START = re.compile(r"[<{\[%]|\b(?:void|half|bfloat|float|double|fp128|i\d+|ptr)\b")
_ATTRIBUTE_WITH_ARGUMENTS = re.compile(r"\b(?!addrspace)\w+\([^()]*\)")
_CONVENTION = re.compile(r"\b(?:\w+cc|cc ?\d+|amdgpu_\w+|spir_\w+|ptx_\w+)\b")


class Symbol(msgspec.Struct, frozen=True):
    name: str
    is_function: bool
    is_defined: bool
    # With the calling convention or the address space, and without attributes.
    type: str
    references: frozenset[str] = frozenset()
    chip: str = ""
    # Those that it turns on.
    features: tuple[str, ...] = ()
    # What it takes the mode for f32 denormals to be, in LLVM's words.
    denormals: str = "ieee"
    uses_f32: bool = False

    def fits(self, definition: "Symbol") -> bool:
        """Whether this declaration stands for that definition."""
        if self.is_function or definition.is_function:
            return self.type == definition.type
        (space, own), (other_space, other) = (item.type.split(" ", 1) for item in (self, definition))
        return space == other_space and _scalars(own) in ([], _scalars(other))


Symbols = Mapping[str, Symbol]


def read_symbols(text: str) -> Symbols:
    """Without intrinsics."""
    structs = dict(re.findall(rf"^(%{_NAME}) = type (.*)", text, re.MULTILINE))
    groups = dict(re.findall(r"^attributes (#\d+) = (.*)", text, re.MULTILINE))
    functions = [_function(found, structs, groups) for found in _FUNCTION.finditer(text)]
    symbols = {symbol.name: symbol for symbol in functions if not symbol.name.startswith("llvm.")}
    for name, before, kind, rest in _GLOBAL.findall(text):
        aliased = [symbols[other] for other in _references(rest) if kind == "alias" and other in symbols]
        space = found[0] if (found := re.search(r"addrspace\(\d+\)", before)) else "addrspace(0)"
        is_function = bool(aliased) and aliased[0].is_function
        symbols[_unquoted(name)] = Symbol(
            _unquoted(name),
            is_function,
            is_defined=not before.startswith("extern"),
            type=aliased[0].type if is_function else f"{space} {_leading_type(rest, structs)}",
            references=_references(rest),
        )
    return symbols


def reachable(symbols: Symbols, roots: Iterable[str]) -> list[Symbol]:
    """Nearest first."""
    names = [name for name in dict.fromkeys(roots) if name in symbols]
    seen = set(names)
    for name in names:
        further = sorted((symbols[name].references & symbols.keys()) - seen)
        seen.update(further)
        names += further
    return [symbols[name] for name in names]


def _function(found: re.Match[str], structs: Mapping[str, str], groups: Mapping[str, str]) -> Symbol:
    keyword, before, name, rest, body = found.groups()
    before = _ATTRIBUTE_WITH_ARGUMENTS.sub("", before)
    start = _TYPE_START.search(before)
    result = _leading_type(before[start.start() :], structs) if start else ""
    parameters = _bracketed(rest)
    inputs = ", ".join(_leading_type(parameter, structs) for parameter in split_list(parameters[1:-1]))
    convention = _CONVENTION.findall(before[: start.start()] if start else before)
    attributes = " ".join(groups.get(group, "") for group in re.findall(r"#\d+", rest[len(parameters) :]))
    settings = dict(re.findall(r'"(target-cpu|target-features)"="([^"]*)"', attributes))
    signs = {word[1:]: word[:1] for word in settings.get("target-features", "").split(",")}
    return Symbol(
        _unquoted(name),
        is_function=True,
        is_defined=keyword == "define",
        type=" ".join([*convention, f"{result} ({inputs})"]),
        references=_references(body),
        chip=settings.get("target-cpu", ""),
        features=tuple(feature for feature, sign in signs.items() if sign == "+"),
        denormals=_f32_denormals(attributes),
        uses_f32=re.search(r"\b(b?float)\b", body) is not None,
    )


def _f32_denormals(attributes: str) -> str:
    """`denormal_fpenv(ieee, float: preservesign)` has the mode of all floats, that of f32, or both."""
    found = re.search(r"denormal_fpenv\(([^)]*)\)", attributes)
    return found[1].rpartition(":")[2].partition("|")[0].strip() if found else "ieee"


def _unquoted(name: str) -> str:
    data = re.sub(rb"\\([0-9A-F]{2})", lambda escape: bytes([int(escape[1], 16)]), name.strip('"').encode())
    return data.decode("utf-8", "replace")


def _references(text: str) -> frozenset[str]:
    return frozenset(map(_unquoted, re.findall(rf"@({_NAME})", text)))


def _bracketed(text: str) -> str:
    """Up to where the bracket that starts the text is closed."""
    depth = 0
    for bracket in re.finditer(r'"[^"]*"|[<({\[\]})>]', text):
        if bracket[0] in "<({[":
            depth += 1
        elif bracket[0] in ">)}]":
            depth -= 1
        if not depth:
            return text[: bracket.end()]
    return text


def _leading_type(text: str, structs: Mapping[str, str]) -> str:
    """With named structs spelt out, since each module has its own names."""
    word = re.match(rf"ptr addrspace\(\d+\)|%?{_NAME}", text)
    kind = word[0] if word else _bracketed(text)
    return re.sub(f"%{_NAME}", lambda name: _leading_type(structs.get(name[0], "opaque"), structs), kind)


def _scalars(kind: str) -> list[tuple[str, int]]:
    """What a type holds, as runs of one scalar. Compilers write one table as different arrays and structs."""
    if array := re.fullmatch(r"\[(\d+) x (.*)\]", kind):
        count, runs = int(array[1]), _scalars(array[2])
        if len(runs) > 1:
            return [(str(runs), count)] if count else []
        return [(scalar, length * count) for scalar, length in runs if count]
    if struct := re.fullmatch(r"<?\{(.*)\}>?", kind):
        runs = [run for member in split_list(struct[1]) for run in _scalars(member)]
        grouped = itertools.groupby(runs, key=lambda run: run[0])
        return [(scalar, sum(length for _, length in group)) for scalar, group in grouped]
    return [(kind, 1)]
