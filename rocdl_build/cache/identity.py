"""What identifies a toolchain: its content, never its place."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from rocdl_build.digests import digest, file_digest, key_of
from rocdl_build.files import write_atomically
from rocdl_build.spec import shipped
from rocdl_build.spec.toolchain import DEFAULT_BINDINGS, IREE_LIBS, Toolchain, package_folder

_WORTH_REMEMBERING = 4 * 2**20


def toolchain_identity(toolchain: Toolchain, cache: Path, own: str = "") -> dict[str, str]:
    """`own` is what `own_identity` gives, if the caller has that."""
    bindings, linker, iree = Path(toolchain.bindings_folder), Path(toolchain.linker), package_folder(IREE_LIBS)
    iree_wheel = _wheel(iree.parents[2], "iree_base_compiler", "libIREECompiler") if iree else None
    wheel = _wheel(bindings.parents[1], "flydsl", "CAPI.so") if toolchain.bindings == DEFAULT_BINDINGS else None
    return {
        "rocdl-build": own or own_identity(),
        "bindings": wheel or _contents(list(bindings.glob("_mlir_libs/*.so*")), cache),
        "linker": iree_wheel if iree_wheel and linker.parent == iree else _contents([linker], cache),
        "device-libs": _contents(list(Path(toolchain.device_libs).glob("*.bc")), cache),
        "iree": iree_wheel or "",
    }


def own_identity() -> str:
    """All of our code, and the data that is not a pipeline. A pipeline's steps are in each key by themselves."""
    start = len(str(shipped.PACKAGE)) + 1
    code = {path[start:]: path for path in files_below(shipped.PACKAGE) if path.endswith(".py")}
    data = {
        path.name: str(path) for path in (*(shipped.PIPELINES / "data").iterdir(), shipped.PIPELINES / "chips.toml")
    }
    return key_of([(name, file_digest(path)) for name, path in sorted((code | data).items())])


def files_below(root: Path) -> Iterator[str]:
    """Without Python's by-products."""
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name != "__pycache__"]
        yield from (f"{folder}/{name}" for name in names)


def _wheel(site: Path, distribution: str, library: str) -> str | None:
    """The wheel's version and the hash that pip recorded for its library, which spares reading 300 MB."""
    name = library.encode()
    for record in site.glob(f"{distribution}-*.dist-info/RECORD"):
        lines = [line for line in record.read_bytes().splitlines() if name in line]
        return f"{record.parent.name.removesuffix('.dist-info')} {digest(b''.join(lines))}"
    return None


def _contents(paths: list[Path], cache: Path) -> str:
    return key_of(sorted((path.name if len(paths) > 1 else "", content_digest(path, cache)) for path in paths))


def content_digest(path: Path, cache: Path) -> str:
    """Of a file of any size. A large one is read only once for as long as it stays as it is. Raises OSError."""
    status = os.stat(path)
    if status.st_size < _WORTH_REMEMBERING:
        return digest(path.read_bytes())
    # Unlike mtime, ctime cannot be set back.
    stamp = key_of([status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns])
    memo = cache / "digests" / stamp
    with contextlib.suppress(OSError, ValueError):
        remembered, check = memo.read_text().split()
        if check == key_of([stamp, remembered]):
            return remembered
    hasher = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            hasher.update(chunk)
    with contextlib.suppress(OSError):
        write_atomically(memo, f"{hasher.hexdigest()} {key_of([stamp, hasher.hexdigest()])}".encode())
    return hasher.hexdigest()
