import pickle

import pytest

from rocdl_build.errors import BuildError, ConfigError, Diagnostic, unknown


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
