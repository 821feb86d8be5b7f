"""The [kernel.NAME] tables that concern one kernel, and what they say together."""

import fnmatch
import glob
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import msgspec

from rocdl_build.spec import chips, settings
from rocdl_build.spec.formats import KernelChipTable, KernelTable
from rocdl_build.spec.origin import Origin


def has_own_source(table: KernelTable) -> bool:
    return any(each.source is not None or each.generate is not None for each in (table, *table.chip.values()))


def is_pattern(name: str, kernels: Collection[str]) -> bool:
    """A kernel may have a `*` in its name."""
    return glob.has_magic(name) and name not in kernels


def defined_by_tables(tables: Mapping[str, KernelTable], stems: Collection[str]) -> list[str]:
    """The kernels that have a source from their own table, or from one with a glob."""
    giving = [name for name, table in tables.items() if has_own_source(table)]
    globs = [name for name in giving if is_pattern(name, stems) and fnmatch.filter({*stems, *tables} - {name}, name)]
    reached = [name for each in globs for name in fnmatch.filter(tables, each) if not glob.has_magic(name)]
    return [name for name in (*giving, *reached) if name not in globs]


class KernelTables(msgspec.Struct, frozen=True):
    # From the weakest to the strongest: those with a glob in file order, and then the kernel's own.
    tables: list[tuple[KernelTable, Origin]]

    @classmethod
    def of(
        cls, name: str, every: Mapping[str, KernelTable], kernels: Collection[str], origin: Origin
    ) -> "KernelTables":
        names = [key for key in every if is_pattern(key, kernels) and fnmatch.fnmatchcase(name, key)]
        names += [name] if name in every else []
        return cls([(every[key], origin / key) for key in names])

    def strongest(self, *keys: str, target: chips.Target | None = None) -> tuple[str, Any, Origin] | None:
        """Of these keys, the one that is given last, with its value and place. A target adds its chip tables."""
        found = None
        for table, origin in self._reaching(target):
            given = [key for key in keys if getattr(table, key) is not None]
            if len(given) > 1:
                raise (origin / given[1]).error(f"give either `{given[0]}` or `{given[1]}`")
            if given:
                found = given[0], getattr(table, given[0]), origin / given[0]
        return found

    def _reaching(self, target: chips.Target | None) -> Iterator[tuple[KernelTable | KernelChipTable, Origin]]:
        for table, origin in self.tables:
            yield table, origin
            for selector, scope in settings.widest_first(table.chip, origin) if target else ():
                if target and chips.matches(target, *scope):
                    yield table.chip[selector], origin / "chip" / selector
