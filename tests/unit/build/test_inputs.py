import pytest

from rocdl_build.build.inputs import Inputs
from rocdl_build.errors import BuildError


def test_a_file_that_changes_during_a_build_is_not_built_under_its_old_digest(space):
    inputs, path = Inputs(), space.write("k.mlir", "old")
    inputs.digest(path)
    assert inputs.read(path) == b"old"
    path.write_text("new")
    with pytest.raises(BuildError, match=r"k\.mlir: error: the file changed during the build"):
        inputs.read(path)
