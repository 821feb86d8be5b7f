"""Finds the passes in what people have at hand: pipeline text, mlir-opt's flags, a command line, or lit's RUN lines."""

import fnmatch
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from rocdl_build.plan.pass_text import PassCall, parse_passes
from rocdl_build.spec import shipped

_DIRECTIVE = r"\b(RUN|DEFINE|REDEFINE):"
_OPERATORS = "|&;<>"


def read_passes(text: str) -> tuple[list[PassCall], list[str]]:
    """With notes on what was left out. Raises ValueError."""
    if re.search(_DIRECTIVE, text):
        return _from_run_lines(text)
    text = text.replace("\\\n", " ").strip()
    if text[:1] + text[-1:] in ('""', "''") and text[0] not in text[1:-1]:
        text = text[1:-1].strip()
    # A shell has taken the quotes off, so its spaces part no words.
    if bare := re.fullmatch(r"""--?pass-pipeline[= ]\s*(?!['"\s])((?:(?!\s--?[a-z]).)*)""", text, re.DOTALL):
        return parse_passes(bare[1]), []
    if text.startswith("-") or any(map(_is_opt_tool, re.split(r"[({]", text)[0].split())):
        return _from_command(text)
    return parse_passes(text), []


def _from_run_lines(text: str) -> tuple[list[PassCall], list[str]]:
    found = [each for each in map(_from_command, _run_lines(text)) if each[0]]
    if not found:
        return [], []
    calls, notes = found[0]
    if len(found) > 1:
        notes.append(f"took the first of {len(found)} RUN commands that have passes; give another by itself")
    return calls, notes


def _run_lines(text: str) -> Iterator[str]:
    """Joined where they end in a backslash, with what DEFINE lines name filled in."""
    joined = re.sub(rf"\\\s*[/#;]*\s*{_DIRECTIVE}|\\\n", " ", text)
    defined: dict[str, str] = {}
    for kind, line in re.findall(rf"{_DIRECTIVE}(.*)", joined):
        if kind == "RUN":
            # A definition can use those before it.
            for name, value in reversed(defined.items()):
                line = line.replace(name, value)
            yield line
        else:
            name, _, value = line.partition("=")
            defined[name.strip()] = value.strip()


def _from_command(line: str) -> tuple[list[PassCall], list[str]]:
    calls: list[PassCall] = []
    notes: list[str] = []
    for words in _programs(line):
        tools = [position for position, word in enumerate(words) if _is_opt_tool(word)]
        if words[0].startswith("-"):
            calls += _from_flags(words, notes)
        elif tools:
            calls += _from_flags(words[tools[0] + 1 :], notes)
        else:
            notes.append(f"left out the command {words[0]}")
    return calls, list(dict.fromkeys(notes))


def _programs(line: str) -> list[list[str]]:
    """The words of each program in a shell's pipe or list."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace_split = True
    programs: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word in ("|", "|&", "||", "&&", ";"):
                programs.append([])
            else:
                programs[-1].append(word)
    except ValueError:
        raise ValueError("a quote is never closed, or the text ends in a backslash") from None
    return [words for words in programs if words]


def _from_flags(words: Sequence[str], notes: list[str]) -> list[PassCall]:
    facts, calls, rest = shipped.mlir_facts()["opt-tool"], [], iter(words)
    for word in rest:
        name, sign, value = word.lstrip("-").partition("=")
        if name == "o" or (word and not word.strip(_OPERATORS)):
            if not sign:
                next(rest, "")  # a file
        elif not (word.startswith("-") and name):
            if re.search(r"[={(]", word) or word in shipped.table("data/names")["passes"]:
                raise ValueError(f"""'{word}' belongs to no flag; write a pass with options as -NAME="a=1 b=2\"""")
        elif name in ("pass-pipeline", "p"):
            calls += parse_passes(value if sign else next(rest, ""))
        elif _matches(name, facts["other-flags"]):
            notes.append(f"left out -{name}, which is no pass")
        else:
            calls += parse_passes(f"{name}{{{value}}}" if sign else name)
    return calls


def _is_opt_tool(word: str) -> bool:
    return not word.startswith("-") and _matches(PurePath(word).name, shipped.mlir_facts()["opt-tool"]["names"])


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)
