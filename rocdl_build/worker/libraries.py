"""Copies into a source what it uses of its MLIR libraries, so that the rest of a library reaches no later stage.

The host code and each gpu module get copies of their own, since neither can name what the other holds.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence

import msgspec

from rocdl_build.protocol import SOURCE
from rocdl_build.spec import shipped
from rocdl_build.worker import ops, symbols
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal, place_of_op
from rocdl_build.worker.ops import Op


class _Symbol(msgspec.Struct, frozen=True, eq=False):
    name: str
    op: Op
    # All of its module's, which are what its references mean.
    neighbours: Mapping[str, _Symbol]

    @property
    def is_private_buffer(self) -> bool:
        """On-chip memory has no initial value to mark a definition, and two files' buffers must not become one."""
        return self.op.name in symbols.GLOBALS and symbols.is_private(self.op) and _is_on_chip(self.op)

    @property
    def is_declaration(self) -> bool:
        return symbols.is_declaration(self.op) and not self.is_private_buffer

    @property
    def can_serve_declarations(self) -> bool:
        is_code_or_data = self.op.name in (*symbols.FUNCTIONS, *symbols.GLOBALS, "gpu.func")
        return is_code_or_data and not (self.is_declaration or self.is_private_buffer or ops.is_kernel(self.op))

    @property
    def where(self) -> str:
        file, line, _ = place_of_op(self.op)
        return "the source" if file == SOURCE else f"{file}:{line}"


def merge_libraries(top: Op, libraries: Sequence[Op]) -> None:
    offered = [symbol for library in libraries for symbol in _offered_by(library)]
    for module in (top, *ops.children(top, "gpu.module")):
        _Merger(module, offered).refuse_second_definitions()
    copied = _Merger(top, offered).merge()
    # Only now, since a library's host function brings the gpu modules that it launches.
    for module in ops.children(top, "gpu.module"):
        for symbol in _Merger(module, offered).merge():
            _check_fits_gpu_module(symbol, is_copied_already=symbol in copied)
            copied.append(symbol)


def _symbols_of(module: Op) -> dict[str, _Symbol]:
    found: dict[str, _Symbol] = {}
    found |= {name: _Symbol(name, op, found) for name, op in symbols.by_name(module).items()}
    return found


def _offered_by(library: Op) -> list[_Symbol]:
    modules = [library, *ops.children(library, "gpu.module")]
    for op in (op for module in modules for op in ops.children(module)):
        if "sym_name" not in op.attributes and symbols.names_used([op]):
            raise Refusal(
                op, f"{op.name} would be lost, since only what is used by name is merged; move it to the source"
            )
    return _definitions(symbol for module in modules for symbol in _symbols_of(module).values())


def _definitions(candidates: Iterable[_Symbol]) -> list[_Symbol]:
    return [symbol for symbol in candidates if symbol.can_serve_declarations]


class _Merger:
    """For one module of the source: the top one, or a gpu module."""

    def __init__(self, module: Op, offered: Sequence[_Symbol]) -> None:
        self._module, self._own = module, _symbols_of(module)
        self._used = [self._own[name] for name in symbols.names_used(ops.children(module)) if name in self._own]
        self._definitions: dict[str, list[_Symbol]] = {}
        for symbol in (*_definitions(self._own.values()), *offered):
            self._definitions.setdefault(symbol.name, []).append(symbol)
        # For each name that nothing defines, the one declaration that stays. The back end may still link it.
        self._undefined = dict(self._own)

    def refuse_second_definitions(self) -> None:
        for symbol in _definitions(self._used):
            if not symbols.is_private(symbol.op):
                self._definition_of(symbol)

    def merge(self) -> list[_Symbol]:
        """Returns what it has copied."""
        replacements = {symbol: found for symbol in self._used if (found := self._resolve(symbol)) is not symbol}
        references = self._reached_from(replacements.values())
        names = self._new_names(references, keeping=list(replacements.values()))
        for declaration in replacements:
            declaration.op.erase()
        for symbol, targets in references.items():
            copy = symbol.op.clone(ip=ir.InsertionPoint(ops.body(self._module))).operation
            copy.attributes["sym_name"] = ir.StringAttr.get(names[symbol])
            for target in targets:
                if names.get(target, target.name) != target.name:
                    ir.SymbolTable.replace_all_symbol_uses(target.name, names[target], copy)
            if not symbol.is_declaration:
                _make_private(copy)
        return list(references)

    def _reached_from(self, roots: Iterable[_Symbol]) -> dict[_Symbol, list[_Symbol]]:
        """The libraries' symbols, each with those that it names."""
        references: dict[_Symbol, list[_Symbol]] = {}
        waiting = list(roots)
        for symbol in waiting:
            if symbol not in references and symbol.neighbours is not self._own:
                named = [name for name in symbols.names_used([symbol.op]) if name in symbol.neighbours]
                references[symbol] = [self._resolve(symbol.neighbours[name]) for name in named]
                waiting += references[symbol]
        return references

    def _resolve(self, symbol: _Symbol) -> _Symbol:
        if not symbol.is_declaration:
            return symbol
        found = self._definition_of(symbol) or self._undefined.setdefault(symbol.name, symbol)
        declared, defined = symbols.kind(symbol.op), symbols.kind(found.op)
        if declared != defined:
            message = f"'{symbol.name}' is declared here as `{declared}`, and is `{defined}` in {found.where}"
            raise Refusal(symbol.op, f"{message}; give both one signature")
        return found

    def _definition_of(self, symbol: _Symbol) -> _Symbol | None:
        """A private one serves only where there is no public one."""
        found = self._definitions.get(symbol.name, [])
        found = [each for each in found if not symbols.is_private(each.op)] or found
        if len(found) > 1:
            message = f"'{symbol.name}' has two definitions, in {found[0].where} and in {found[1].where}"
            raise Refusal(symbol.op, f"{message}; rename or remove one")
        return found[0] if found else None

    def _new_names(self, copied: Iterable[_Symbol], keeping: Sequence[_Symbol]) -> dict[_Symbol, str]:
        """A declaration keeps its name, since that is all it has."""
        names = {symbol: symbol.name for symbol in copied}
        taken = set(self._undefined)
        # No new name is also an old one, so references can be renamed one after another.
        old = set(names.values())
        for symbol in names:
            if symbol.name in taken and not (symbol.is_declaration or symbol in keeping):
                numbered = (f"{symbol.name}_{number}" for number in itertools.count(2))
                names[symbol] = next(name for name in numbered if name not in taken and name not in old)
            taken.add(names[symbol])
        return names


def _make_private(op: Op) -> None:
    """So that it is dropped once it is inlined, and two kernels' host objects can be linked into one program."""
    internal = ir.Attribute.parse("#llvm.linkage<internal>")
    if op.name == "gpu.module":
        # Or they would be second definitions when a stage file is resumed.
        for member in _definitions(_symbols_of(op).values()):
            _make_private(member.op)
    if op.name in (*symbols.FUNCTIONS, *symbols.GLOBALS):
        op.attributes["sym_visibility"] = ir.StringAttr.get("private")
    if op.name == "func.func":
        op.attributes["llvm.linkage"] = internal
    elif "<external>" in str(ops.attributes(op).get("linkage")):
        op.attributes["linkage"] = internal


def _is_on_chip(op: Op) -> bool:
    if op.name == "memref.global":
        space = ops.attribute(op, "type").memory_space
        name = str(space.value if isinstance(space, ir.IntegerAttr) else space)
    else:
        name = str(ops.integer_attribute(op, "addr_space", 0))
    return name in shipped.mlir_facts()["on-chip"]


def _check_fits_gpu_module(symbol: _Symbol, is_copied_already: bool) -> None:
    op = symbol.op
    if op.name == "gpu.module":
        raise Refusal(op, f"a kernel calls a function that launches from '{symbol.name}'; call it from host code")
    is_variable = op.name in symbols.GLOBALS and "constant" not in op.attributes and not symbol.is_declaration
    if is_variable and is_copied_already and not _is_on_chip(op):
        message = f"the host code and each gpu module that use the variable '{symbol.name}' would get their own"
        raise Refusal(op, f"{message}; mark it `constant`, or pass a buffer as an argument")
