"""Rewrites the spellings of one MLIR release to those of another, by the rules in pipelines/data/. Lines are kept."""

import re
from collections.abc import Mapping
from typing import Any

from rocdl_build.errors import Diagnostic
from rocdl_build.mlir_text import blanked
from rocdl_build.spec import shipped
from rocdl_build.worker import respelling
from rocdl_build.worker.respelling import Found, NotApplicable
from rocdl_build.worker.source_text import place_at

_LONGEST_SHOWN = 200


def modernised(text: str) -> tuple[str, list[Diagnostic]]:
    """With a warning for each change."""
    table = shipped.table("data/older-syntax")
    findings = []
    has_older_generic_op = False
    for rule in table["rule"]:
        changes = _changes(text, rule)
        for match, today in changes:
            shown = " ".join(today.split())
            if len(shown) > _LONGEST_SHOWN:
                shown = f"{shown[: _LONGEST_SHOWN // 2]} … {shown[-_LONGEST_SHOWN // 2 :]}"
            message = f"today it is written `{shown}`" if shown else "today it is left out"
            findings.append(Diagnostic("warning", f"older MLIR syntax; {message}", *place_at(text, match.start())))
            has_older_generic_op |= rule.get("generic", False)
        text = _changed(text, changes)
    if has_older_generic_op:
        for entry in table["ambiguous"]:
            if found := re.search(entry["pattern"], blanked(text)):
                findings.append(Diagnostic("error", entry["message"], *place_at(text, found.start())))
    return text, findings


def for_iree(text: str) -> str:
    """From the pinned MLIR's spellings to those of the newer one in IREE."""
    for rule in shipped.table("data/iree-syntax")["rule"]:
        text = _changed(text, _changes(text, rule))
    return text


def _changes(text: str, rule: Mapping[str, Any]) -> list[tuple[re.Match[str], str]]:
    if rule["trigger"] not in text:
        return []
    changes = []
    source = respelling.Source(text, blanked(text))
    for match in re.finditer(respelling.expanded(rule["pattern"]), source.code):
        found = Found(source, match, rule)
        try:
            today = getattr(respelling, rule["by"])(found) if "by" in rule else found.filled(rule["today"])
        except NotApplicable:
            continue
        changes.append((match, today))
    return changes


def _changed(text: str, changes: list[tuple[re.Match[str], str]]) -> str:
    pieces, done = [], 0
    for match, today in changes:
        pieces += [text[done : match.start()], today, "\n" * (match[0].count("\n") - today.count("\n"))]
        done = match.end()
    return "".join([*pieces, text[done:]])
