"""A source's CHECK comments. Only these are in a test's key, so no other comment reruns it."""

import re

_CHECK_COMMENT = re.compile(r"//.*\bCHECK[-\w{}]*:.*")


def check_lines_in(text: str) -> list[tuple[int, str]]:
    """Each with its line's number."""
    found = [(number, _CHECK_COMMENT.search(line)) for number, line in enumerate(text.split("\n"), 1)]
    return [(number, match[0].encode("utf-8", "replace").decode()) for number, match in found if match]
