import shutil

import pytest
from support import ROOT

from rocdl_build.cache.identity import toolchain_identity
from rocdl_build.spec import shipped
from rocdl_build.spec.formats import ToolchainTable
from rocdl_build.spec.origin import Origin
from rocdl_build.spec.toolchain import find_toolchain

PACKAGES = sorted(path.parent.name for path in ROOT.glob("rocdl_build/*/__init__.py"))


@pytest.mark.parametrize("package", PACKAGES)
def test_all_of_our_code_counts_and_its_place_does_not(tmp_path, monkeypatch, package):
    toolchain = find_toolchain(ToolchainTable(), tmp_path, Origin(None))
    before = toolchain_identity(toolchain, tmp_path)
    copy = shutil.copytree(shipped.PACKAGE, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(shipped, "PACKAGE", copy)
    assert toolchain_identity(toolchain, tmp_path) == before
    (copy / package / "__init__.py").write_text("# another release")
    assert toolchain_identity(toolchain, tmp_path) != before
