import pytest

from rocdl_build.spec.project import draft_project, load_project

FILES = ["a.mlir", "k/b.mlir", "k/deep/c.mlir", "k/.d.mlir", ".hidden/e.mlir", "k/f.txt", "build/g.mlir"]


@pytest.mark.parametrize("pattern", ["*.mlir", "k/*.mlir", "**/*.mlir", ".*/*", "./k/[bc].mlir", "*/*/?.mlir", ".*/*"])
def test_a_glob_matches_promised_files_as_it_does_real_ones(space, pattern):
    file = space.write("rocdl-build.toml", f'[build]\nsources = "{pattern}"\nchips = "gfx942"')
    assert draft_project(file).missing
    promised = draft_project(file, promised={space.root / name for name in FILES})
    for name in FILES:
        space.write(name, "")
    assert not promised.missing
    assert [kernel.source for kernel in promised.kernels] == [kernel.source for kernel in load_project(file).kernels]
