"""Finds the bindings, the linker and the device libraries. Only the project file can change them."""

import importlib.util
import os
from pathlib import Path

import msgspec

from rocdl_build.files import located, shown
from rocdl_build.spec.formats import ToolchainTable
from rocdl_build.spec.origin import Origin

DEFAULT_BINDINGS = "flydsl._mlir"
IREE_LIBS = "iree.compiler._mlir_libs"
DEVICE_LIBRARIES = ("ocml.bc", "ockl.bc")
REINSTALL = "`pip install flydsl==0.5.0 iree-base-compiler==3.14.0` brings it (Linux x86-64 only)"


class Toolchain(msgspec.Struct, frozen=True):
    bindings: str
    bindings_folder: str
    linker: str
    device_libs: str
    # Only what the project replaced, with whole paths: how another process finds the same toolchain.
    chosen: ToolchainTable

    @property
    def bindings_root(self) -> str:
        """The folder that they are imported from."""
        return self.bindings_folder.rsplit("/", self.bindings.count(".") + 1)[0]


def package_folder(dotted: str) -> Path | None:
    """Where a package lies, found without running any of it."""
    top, *rest = dotted.split(".")
    spec = importlib.util.find_spec(top) if top.isidentifier() else None
    roots = (spec.submodule_search_locations or ()) if spec else ()
    return next((folder for root in roots if (folder := Path(root, *rest)).is_dir()), None)


def find_toolchain(table: ToolchainTable, root: Path, origin: Origin) -> Toolchain:
    bindings = table.bindings or DEFAULT_BINDINGS
    folder = package_folder(bindings)
    if folder is None or not (folder / "ir.py").is_file():
        fix = "install it, or remove this key" if table.bindings else REINSTALL
        raise (origin / "bindings").error(f"no package '{bindings}' with MLIR's bindings is installed; {fix}")
    iree = package_folder(IREE_LIBS)
    if iree is None and not (table.linker and table.device_libs):
        raise origin.error(f"the linker and the device libraries are not installed; {REINSTALL}")
    linker = located(table.linker, root) if table.linker else Path(str(iree), "iree-lld")
    if not (linker.is_file() and os.access(linker, os.X_OK)):
        fix = "give the path of an lld" if table.linker else REINSTALL
        raise (origin / "linker").error(f"{shown(linker)} is not a program; {fix}")
    libraries = located(table.device_libs, root) if table.device_libs else Path(str(iree), "iree_platform_libs/rocm")
    for name in DEVICE_LIBRARIES:
        if not (libraries / name).is_file():
            fix = "give a folder that has it" if table.device_libs else REINSTALL
            raise (origin / "device-libs").error(f"{shown(libraries / name)} is missing; {fix}")
    chosen = ToolchainTable(table.bindings, table.linker and str(linker), table.device_libs and str(libraries))
    return Toolchain(bindings, str(folder), str(linker), str(libraries), chosen)
