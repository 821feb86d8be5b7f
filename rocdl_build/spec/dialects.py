"""The dialects of other projects and other hardware, from pipelines/data/mlir.toml."""

import functools

import msgspec

from rocdl_build.globs import matching
from rocdl_build.spec import shipped


class ForeignDialect(msgspec.Struct, frozen=True):
    name: str
    owner: str
    # The shipped one that reads it.
    pipeline: str | None


@functools.lru_cache(maxsize=1024)
def foreign_dialect(text: str) -> ForeignDialect | None:
    """That of a type or of an op's name, or the one so named."""
    name = text.removeprefix("!").partition(".")[0]
    for entry in shipped.mlir_facts()["foreign"]:
        if matching([name], entry["dialects"]):
            return ForeignDialect(name, entry["owner"], entry.get("pipeline"))
    return None
