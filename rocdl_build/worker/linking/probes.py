"""Asks LLVM about linked code, through runs of the back end that stop early or may crash."""

import contextlib
import functools
import os
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from rocdl_build.spec import shipped
from rocdl_build.worker import llvm_options, toolkit
from rocdl_build.worker.back_end import run_back_end, serialise
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Failed, Log
from rocdl_build.worker.linking.symbols import Symbols, read_symbols
from rocdl_build.worker.ops import Op

_KEEPER = "__rocdl_build_keeps_"


def _stopping(when: str) -> contextlib.AbstractContextManager[None]:
    """Makes the back end print its IR instead of assembly."""
    return llvm_options.setting(f"stop-{when}", shipped.mlir_facts()["llvm-output"]["feature-filter"])


def symbols_after_linking(holder: Op, options: Mapping[str, str], filtered: bool = False) -> Symbols:
    """Once LLVM has optimised a copy, and before it deletes what the chip cannot run, unless `filtered`."""
    with _stopping("after" if filtered else "before"):
        printed = serialise(holder.clone(ip=False).operation, {**options, "format": "isa"})
    document = printed.decode("utf-8", "replace").partition("\n")[2].partition("\n...\n")[0]
    return read_symbols(textwrap.dedent(document) + "\n")


def module_that_needs(names: Iterable[str], target: str, beside: str = "") -> ir.Module:
    """Linking goes by name alone, so the declarations need no types."""
    members = [
        f"llvm.func @{name}()\n"
        f"llvm.mlir.global @{_KEEPER}{number}() {{addr_space = 1 : i32}} : !llvm.ptr {{\n"
        f"%address = llvm.mlir.addressof @{name} : !llvm.ptr\nllvm.return %address : !llvm.ptr }}\n"
        for number, name in enumerate(map(ir.StringAttr.get, names))
    ]
    return ir.Module.parse(f"gpu.module @probe [{target}] {{ {''.join(members)} {beside} }}")


def _unoptimised(chip: str) -> str:
    return f'#rocdl.target<O = 0, chip = "{chip}">'


def supplied_by(file: str, names: Iterable[str], chip: str) -> Symbols:
    """The file's definitions of these names, and whatever those use."""

    def link(wanted: Sequence[str]) -> Symbols:
        holder = module_that_needs(wanted, _unoptimised(chip))
        return symbols_after_linking(holder.operation, {"l": file, "toolkit": toolkit.BARE_ROOT})

    wanted = sorted(names)
    found = link(wanted)
    defined = [name for name in wanted if found[name].is_defined]
    if defined != wanted:
        found = link(defined) if defined else {}  # or our declarations would hide the file's own
    return {name: symbol for name, symbol in found.items() if not _is_ours(name, symbol.is_defined)}


def _is_ours(name: str, is_defined: bool) -> bool:
    """MLIR defines the libraries' control constants in whichever module it is given."""
    return name.startswith(_KEEPER) or (is_defined and name.startswith(shipped.mlir_facts()["control-constants"]))


@functools.lru_cache(maxsize=256)
def supplied_by_library(library: str, names: frozenset[str], chip: str) -> Symbols:
    """A worker has one toolchain for life, and most kernels call the same few functions."""
    return supplied_by(str(Path(toolkit.LIBRARIES, library)), names, chip)


def _function_with(feature: str, number: int) -> str:
    setting = ir.StringAttr.get(f"+{feature}")
    return (
        f'llvm.func @f{number}(%p: !llvm.ptr) attributes {{passthrough = [["target-features", {setting}]]}} {{\n'
        "llvm.store volatile %p, %p : !llvm.ptr, !llvm.ptr\nllvm.return }\n"
    )


@functools.lru_cache(maxsize=256)
def fatal_features(features: tuple[str, ...], chip: str) -> tuple[str, ...]:
    """Those for which LLVM deletes a function on this chip."""
    functions = "".join(_function_with(feature, number) for number, feature in enumerate(features))
    holder = module_that_needs((), _unoptimised(chip), functions)
    kept = symbols_after_linking(holder.operation, {}, filtered=True)
    return tuple(feature for number, feature in enumerate(features) if f"f{number}" not in kept)


@functools.lru_cache(maxsize=256)
def lacking_instructions(features: tuple[str, ...], chip: str) -> tuple[str, ...]:
    """LLVM inlines a function only into one that has all of its sets of instructions."""
    pattern = shipped.mlir_facts()["instruction-features"]
    sets = [feature for feature in features if re.fullmatch(pattern, feature)]
    if not sets:
        return ()
    functions = "".join(_function_with(feature, number) for number, feature in enumerate(sets))
    calls = "".join(f"llvm.call @f{number}(%p) : (!llvm.ptr) -> ()\n" for number in range(len(sets)))
    functions += f"llvm.func @caller(%p: !llvm.ptr) {{\n{calls}llvm.return }}"
    holder = module_that_needs((), f'#rocdl.target<O = 2, chip = "{chip}">', functions)
    still_called = symbols_after_linking(holder.operation, {})["caller"].references
    return tuple(feature for number, feature in enumerate(sets) if f"f{number}" in still_called)


def failure_of(holder: Op, options: Mapping[str, str]) -> str | None:
    """How LLVM fails, if it cannot build this. It runs in a fork, since it may abort."""
    toolkit.start_linker()
    if (child := os.fork()) == 0:
        status = 1
        try:
            log = Log()
            try:
                run_back_end(holder, {**options, "format": "bin"}, log)
                status = 0
            except (Failed, ir.MLIRError):
                os.write(2, "\n".join(item.message for item in log.items if item.severity == "error").encode())
        finally:
            os._exit(status)
    has_failed = os.waitpid(child, 0)[1] != 0
    said = os.pread(2, 4096, 0).decode("utf-8", "replace")
    os.ftruncate(2, 0)
    if not has_failed:
        return None
    first = re.sub(r"^LLVM( ERROR)?: ", "", said.strip("\0\n ").partition("\n")[0])
    return f"LLVM says: {first[:300]}" if first and "Assertion" not in first else "LLVM crashes"
