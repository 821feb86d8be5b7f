"""Ops that now spell out a type or a shape which used to be implied, and loops that ended in another way."""

import re

from rocdl_build.mlir_text import outer_braces, split_list
from rocdl_build.worker.respelling.found import Found, NotApplicable


def with_types(found: Found) -> str:
    """Fills `today` with facts of the group `type`: `$element`, `$tensor`, `$sizes`, and the `$slice` at `position`."""
    kind = found.source.shaped(found.code("type"))
    if kind.container not in found.rule["containers"]:
        raise NotApplicable
    if "$sizes" in found.rule["today"] and "?" in kind.sizes:
        raise NotApplicable
    rest = kind.sizes[len(split_list(found.match.groupdict().get("position") or "")) :]
    return found.filled(
        found.rule["today"],
        element=kind.element,
        tensor=kind.text("tensor", kind.sizes),
        sizes=", ".join(kind.sizes),
        slice=kind.text("vector", rest) if rest else kind.element,
    )


def in_parallel_loop(found: Found) -> str:
    """Fills `today`, if the match ends the body of an scf.parallel."""
    code, start = found.source.code, found.match.start()
    for head in re.compile(r"\bscf\.parallel\b(?!\")").finditer(code, 0, start):
        _, end = next(outer_braces(code, head.end()), (0, 0))
        if end > start and not code[found.match.end() : end - 1].strip():
            return found.filled(found.rule["today"])
    raise NotApplicable
