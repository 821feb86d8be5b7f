"""Follows a gpu module's declarations to their definitions, in the order of linking, and refuses what does not fit."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence

import msgspec

from rocdl_build.artifacts.bitcode import triple_of
from rocdl_build.artifacts.soundness import Request
from rocdl_build.errors import Diagnostic
from rocdl_build.protocol import BackEndInput, link_place
from rocdl_build.spec import shipped
from rocdl_build.spec.chips import chip_table
from rocdl_build.worker import bindings, llvm_options, ops
from rocdl_build.worker.back_end import with_target_setting
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Failed, Log
from rocdl_build.worker.linking import probes
from rocdl_build.worker.linking.symbols import Symbol, Symbols, reachable, read_symbols
from rocdl_build.worker.ops import Op


class Unit(msgspec.Struct, frozen=True):
    """The source, or what one file adds to it."""

    symbols: Symbols
    # A link_place, for one of the user's files.
    file: str = ""
    is_library: bool = False
    # The names that it was asked for, and defines.
    entries: Sequence[str] = ()

    def error(self, symbol: str, message: str) -> Diagnostic:
        return Diagnostic("error", message, self.file or f"@{symbol}")

    def declarations(self) -> list[Symbol]:
        """Those that are used."""
        used = {name for symbol in self.symbols.values() for name in symbol.references}
        return [symbol for symbol in self.symbols.values() if not symbol.is_defined and symbol.name in used]


def check_linking(holder: Op, given: BackEndInput, options: Mapping[str, str], log: Log) -> None:
    """Also has the device libraries linked, if only a `link` file calls them."""
    module = ops.children(holder)[0]
    if not (given.libraries or any(map(_needs_checking, ops.children(module, "llvm.func")))):
        return
    if not llvm_options.can_be_set():
        if given.libraries:
            log.add(Diagnostic("warning", "linked code is not checked: toolchain.bindings cannot set LLVM's options"))
        return
    units = _units(module, given, log)
    for fault in (*_wrong_types(units), *_wrong_targets(units, given), *_wrong_denormals(units, given.request)):
        log.add(fault)
    log.stop_on_error()
    _ask_for_libraries(module, units)
    for fault in _unusable_functions(holder, units, given.request, options):
        log.add(fault)
    log.stop_on_error()
    if given.libraries and probes.failure_of(holder, options):
        for fault in _unbuildable_files(module, units, given.request, options):
            log.add(fault)
        log.stop_on_error()


def _needs_checking(function: Op) -> bool:
    settings = ("target_features", "target_cpu", "passthrough")
    return not ops.has_body(function) or any(name in function.attributes for name in settings)


def _units(module: Op, given: BackEndInput, log: Log) -> list[Unit]:
    llvm = bindings.submodule("_mlir_libs._mlirDialectsLLVM")
    try:
        source = Unit(read_symbols(llvm.translate_module_to_llvmir(module.clone(ip=False).operation)))
    except ValueError as error:
        raise Failed(str(error)) from None
    units, chip = [source], given.request.chip
    for file in map(link_place, range(len(given.libraries))):
        wanted = _undefined(units)
        try:
            found = probes.supplied_by(file, wanted, chip)
        except ir.MLIRError:
            said = next((item.message for item in log.items if item.severity == "error"), "")
            cause = said.partition("error: ")[2].strip() or said
            log.items = [Diagnostic("error", f"LLVM cannot link this file as bitcode or text: {cause}", file)]
            raise Failed from None
        units.append(Unit(found, file, entries=_defined(wanted, found)))
    for library, prefix in shipped.mlir_facts()["device-libraries"].items():
        if wanted := {name for name in _undefined(units) if name.startswith(prefix)}:
            found = probes.supplied_by_library(library, frozenset(wanted), chip)
            units.append(Unit(found, is_library=True, entries=_defined(wanted, found)))
    return units


def _defined(names: set[str], symbols: Symbols) -> list[str]:
    return sorted(name for name in names if name in symbols and symbols[name].is_defined)


def _undefined(units: Sequence[Unit]) -> set[str]:
    declared = {symbol.name for unit in units for symbol in unit.declarations()}
    return {name for name in declared if _definer(name, units) is None}


def _definer(name: str, units: Sequence[Unit]) -> Unit | None:
    source, *linked = units
    if name in source.symbols and source.symbols[name].is_defined:
        return source
    return next((unit for unit in linked if name in unit.entries), None)


def _wrong_types(units: Sequence[Unit]) -> Iterator[Diagnostic]:
    source = units[0]
    for user in units:
        for declared in user.declarations():
            definer = _definer(declared.name, units)
            if definer is None or declared.fits(defined := definer.symbols[declared.name]):
                continue
            if definer.file:
                who = "the source" if user is source else "another linked file"
                message = f"is defined here as `{defined.type}`, and {who} declares it as `{declared.type}`"
            else:
                who = "the device library" if definer.is_library else "the source"
                message = f"is declared as `{declared.type}`, and {who} defines it as `{defined.type}`"
            blamed = definer if definer.file else user
            yield blamed.error(declared.name, f"'{declared.name}' {message}; give both one signature")
    prefixes = tuple(shipped.mlir_facts()["device-libraries"].values())
    for library in (unit for unit in units if unit.is_library):
        for name, theirs in library.symbols.items():
            own = source.symbols.get(name)
            if name.startswith(prefixes) and own and own.is_defined and own.type != theirs.type:
                yield source.error(
                    name, f"the device library uses its own '{name}', a `{theirs.type}`; rename this one"
                )


def _other_target(function: Symbol, request: Request) -> str | None:
    if function.chip not in ("", "generic", "generic-hsa", request.chip, chip_table()[request.chip].generic):
        return function.chip
    for size, feature in shipped.table("chips")["wave-feature"].items():
        if feature.removeprefix("+") in function.features and int(size) != request.wave_size:
            return f"wave{size}"
    return None


def _wrong_targets(units: Sequence[Unit], given: BackEndInput) -> Iterator[Diagnostic]:
    request = given.request
    for unit, data in zip(units[1:], given.libraries, strict=False):
        triple = triple_of(data)
        if unit.entries and not re.fullmatch(shipped.mlir_facts()["linkable-triple"], triple):
            yield unit.error("", f"this file is compiled for {triple}; compile it for amdgcn-amd-amdhsa")
            continue
        for function in reachable(unit.symbols, unit.entries):
            if function.is_defined and (other := _other_target(function, request)):
                way_out = f"compile the file for {request.chip} and wave{request.wave_size}, or for no chip"
                yield unit.error("", f"'{function.name}' is compiled for {other}; {way_out}")
                break


def _wrong_denormals(units: Sequence[Unit], request: Request) -> Iterator[Diagnostic]:
    """A function runs in its kernel's mode, and LLVM builds it for the one that it names."""
    kernels = [symbol for name, symbol in units[0].symbols.items() if name in request.kernels]
    if all(kernel.denormals == "ieee" for kernel in kernels):
        return
    for unit in (unit for unit in units if unit.file):
        for function in reachable(unit.symbols, unit.entries):
            if function.uses_f32 and function.denormals == "ieee":
                way_out = (
                    "compile it to bitcode with -fgpu-flush-denormals-to-zero, or mark it `denormal_fpenv(dynamic)`"
                )
                yield unit.error("", f"'{function.name}' counts on f32 denormals, which the kernel flushes; {way_out}")
                break


def _ask_for_libraries(module: Op, units: Sequence[Unit]) -> None:
    """MLIR links a library, and defines its constants, only if the module itself declares one of its functions."""
    facts = shipped.mlir_facts()
    needed = [symbol.name for unit in units if unit.file for symbol in unit.declarations()]
    for prefix in facts["device-libraries"].values():
        if any(name.startswith((prefix, facts["control-constants"])) for name in needed):
            declaration = ir.Module.parse(f"llvm.func @{prefix}is_needed()")
            ops.children(declaration.operation)[0].clone(ip=ir.InsertionPoint(ops.body(module)))


def _problem(function: Symbol, request: Request, from_libraries: Container[str]) -> str | None:
    if not function.is_defined:
        return None
    lacking = probes.fatal_features(function.features, request.chip) if function.features else ()
    # The libraries are written for every chip, so only what LLVM would delete counts there.
    if not lacking and function.name not in from_libraries:
        lacking = probes.lacking_instructions(function.features, request.chip)
    if lacking:
        return f"needs the feature {', '.join(lacking)}, which this chip lacks"
    other = _other_target(function, request)
    return f"is marked as code for {other}" if other else None


def _unusable_functions(
    holder: Op, units: Sequence[Unit], request: Request, options: Mapping[str, str]
) -> Iterator[Diagnostic]:
    """Only those count that are still called after optimising: libraries choose among functions by the chip."""
    owners = {name: unit for unit in reversed(units) for name, symbol in unit.symbols.items() if symbol.is_defined}
    from_libraries = {name for name, unit in owners.items() if unit.is_library}
    if not any(_problem(symbol, request, from_libraries) for unit in units for symbol in unit.symbols.values()):
        return
    unusable = _still_called(holder, request, options, from_libraries)
    inside_libraries = {name for name in from_libraries if name not in owners[name].entries}
    if unusable.keys() & inside_libraries:
        # Unoptimised code keeps the calls that it never makes.
        optimised = _still_called(with_target_setting(holder, "O", "2"), request, options, from_libraries)
        unusable = {
            name: problem for name, problem in unusable.items() if name in optimised or name not in inside_libraries
        }
    for name, problem in unusable.items():
        owner = owners.get(name, units[0])
        if not owner.is_library:
            way_out = "compile the file without that" if owner.file else "remove that attribute"
            yield owner.error(name, f"'{name}' {problem}; {way_out}, or leave this chip out")
            continue
        entry = next(entry for entry in owner.entries if owner.symbols[name] in reachable(owner.symbols, [entry]))
        user = next(unit for unit in units if entry in unit.symbols)
        yield user.error(entry, f"the device library's '{entry}' {problem}; do without it, or leave this chip out")


def _still_called(
    holder: Op, request: Request, options: Mapping[str, str], from_libraries: Container[str]
) -> dict[str, str]:
    """The functions that have a problem, with it."""
    called = reachable(probes.symbols_after_linking(holder, options), request.kernels)
    return {symbol.name: problem for symbol in called if (problem := _problem(symbol, request, from_libraries))}


def _unbuildable_files(
    module: Op, units: Sequence[Unit], request: Request, options: Mapping[str, str]
) -> Iterator[Diagnostic]:
    """For a module that LLVM cannot build: the files that it cannot build by themselves either."""
    target = str(ir.ArrayAttr(module.attributes["targets"])[0])
    prefix = shipped.mlir_facts()["control-constants"]
    constants = [str(op) for op in ops.children(module, "llvm.mlir.global") if ops.symbol(op).startswith(prefix)]
    for unit in units:
        if not unit.file:
            continue
        for name in unit.entries:
            alone = probes.module_that_needs([name], target, "\n".join(constants))
            if said := probes.failure_of(alone.operation, {**options, "l": unit.file}):
                message = f"'{name}' needs something that this chip lacks, and {said}"
                yield unit.error(name, f"{message}; write the file without it, or leave this chip out")
                break
