import pickle

import pytest

from rocdl_build.errors import BuildError, ConfigError, Diagnostic, merge_across_targets, unknown


@pytest.mark.parametrize(
    "error",
    [BuildError([Diagnostic("error", "bad", "k.mlir", 3, 4, ("why",))]), ConfigError("bad", "p.toml", 3, 4)],
    ids=["build", "config"],
)
def test_an_error_survives_pickling(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))


def test_a_name_is_never_its_own_suggestion():
    assert "did you mean" not in unknown("option", "pipeline", ["pipeline", "abi"])


def test_variants_share_a_message_only_on_the_same_targets():
    pairs = [("k.a", "gfx942"), ("k.b", "gfx950"), ("k.c", "gfx942")]
    merged = merge_across_targets(Diagnostic("warning", "slow", targets=(t,), variants=(v,)) for v, t in pairs)
    assert [(item.variants, item.targets) for item in merged] == [
        (("k.a", "k.c"), ("gfx942",)),
        (("k.b",), ("gfx950",)),
    ]
