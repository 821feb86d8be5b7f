import fnmatch

import pytest

from rocdl_build.globs import matching

NAMES = ["arith.addf", "arith.addi", "arith", "math.exp", "gfx90a", "gfx942", "[odd", ""]


@pytest.mark.parametrize("pattern", ["arith", "arith.*f", "*.exp", "gfx9?a", "gfx9[!0]2", "[odd", "*", "", "vector.*"])
def test_it_agrees_with_fnmatch(pattern):
    assert matching(iter(NAMES), [pattern, "math.*"]) == {*fnmatch.filter(NAMES, pattern), "math.exp"}
