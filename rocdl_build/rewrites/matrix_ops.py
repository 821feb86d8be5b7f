"""The gpu.subgroup_mma ops, as matrix instructions or plain arithmetic on each lane's fragment."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _fragments, _matrix_memory, _matrix_products, _matrix_teams, _thread_local
from rocdl_build.rewrites import _matrices as mma
from rocdl_build.rewrites._agreement import WARP
from rocdl_build.rewrites._fragments import Layout, Team
from rocdl_build.rewrites._matrix_products import Factor
from rocdl_build.rewrites._matrix_teams import Entry
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites.check_mma import CheckMma
from rocdl_build.spec.matrix_cores import Cores, cores_of
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Type, Value
from rocdl_build.worker.warning import warn

_SLOW = "this matrix product uses plain arithmetic, which is slow"


class MatrixOps(Rewrite, frozen=True):
    chip: str
    wave_size: int

    def triggers(self) -> Sequence[str]:
        return mma.OPS

    def apply(self, top: Op) -> None:
        for module in ops.children(top, "gpu.module"):
            if ops.find(module, *mma.OPS):
                # A pipeline can drop the step that has checked this.
                CheckMma().apply(module)
                for entries, functions in list(_sharing_matrices(module)):
                    self._lowering(entries).rewrite(functions)

    def _lowering(self, entries: Sequence[Entry]) -> _Lowering:
        objection = _matrix_teams.choose(entries, self.wave_size)
        lanes = self.wave_size if objection is None else WARP
        inserts = [op for entry in entries for op in entry.named(mma.INSERT)]
        stale = frozenset(mma.matrices_of(op)[0].role for op in inserts)
        cores = cores_of(self.chip, self.wave_size)
        if cores is None:
            return _Lowering(Team(lanes), None, f"{self.chip} has no matrix instruction that we can use", stale)
        if objection is not None:
            need = f"{self.chip}'s matrix instructions need whole waves of {self.wave_size}"
            return _Lowering(Team(lanes), None, f"{need}, and {objection.cause}", stale)
        team = Team(lanes, cores.copies, _matrix_products.column_lanes(cores.result_rows))
        return _Lowering(team, cores, f"{self.chip} has no matrix instruction for these types", stale)


def _sharing_matrices(module: Op) -> Iterator[tuple[list[Entry], list[Op]]]:
    """Entries that reach the same function with matrices need one layout. Each set comes with those functions."""
    functions = {ops.symbol(op): op for op in ops.children(module) if _has_matrices(op)}
    sets: list[tuple[list[Entry], set[str]]] = []
    for entry in _matrix_teams.entries_of(module):
        entries, names = [entry], {ops.symbol(op) for op in _matrix_teams.reached(entry.function)} & set(functions)
        for other in [other for other in sets if other[1] & names]:
            sets.remove(other)
            entries, names = other[0] + entries, other[1] | names
        if names:
            sets.append((entries, names))
    for entries, names in sets:
        yield entries, [function for name, function in functions.items() if name in names]


def _has_matrices(member: Op) -> bool:
    kinds = {value.type for value in mma.values_in(member)} | {ops.attribute(member, "function_type")}
    return any(mma.SPELLING.search(str(kind)) for kind in kinds)


class _Lowering(msgspec.Struct, frozen=True):
    team: Team
    cores: Cores | None
    # For the warning at a product that gets no instruction.
    why_plain: str
    # The roles whose copies a thread-local insertion may have left out of date.
    stale: frozenset[str]

    def rewrite(self, functions: Sequence[Op]) -> None:
        found = [op for function in functions for op in ops.find(function, *mma.OPS)]
        layouts = [[Layout(self.team, matrix) for matrix in mma.matrices_of(op)] for op in found]
        self._retype(functions)
        for op, own in zip(found, layouts, strict=True):
            with b.before(op):
                b.replace(op, *self._lowered(op, own))

    def _retype(self, functions: Sequence[Op]) -> None:
        """By their text, which also reaches the matrices in a function's type."""

        @functools.cache
        def retyped(kind: Type) -> Type:
            text, count = mma.SPELLING.subn(
                lambda each: str(Layout(self.team, mma.Matrix.matched(each)).type), str(kind)
            )
            return ir.Type.parse(text) if count else kind

        for function in functions:
            function.attributes["function_type"] = ir.TypeAttr.get(retyped(ops.attribute(function, "function_type")))
            for value in mma.values_in(function):
                value.set_type(retyped(value.type))

    def _lowered(self, op: Op, layouts: Sequence[Layout]) -> b.Values:
        layout = layouts[-1]
        if op.name == mma.STORE:
            _matrix_memory.store(op, layout)
            return []
        if op.name == mma.LOAD:
            return [_matrix_memory.load(op, layout)]
        if op.name == mma.EXTRACT:
            return [_thread_local.extract(op, layout)]
        if op.name == mma.INSERT:
            return [_thread_local.insert(op, layout)]
        if op.name == mma.CONSTANT:
            kind = ir.VectorType.get([layout.run], layout.matrix.stored)
            run = b.value("vector.broadcast", kind, mma.cast(op.operands[0], layout.matrix.stored))
            return [_fragments.of_runs([run] * len(layout.starts))]
        operands = [self._numbers(op, *each) for each in zip(ops.operands(op), layouts[:-1], strict=True)]
        if op.name == mma.COMPUTE:
            runs = self._product(op, Factor(layouts[0], operands[0]), Factor(layouts[1], operands[1]), operands[2])
        else:
            runs = [_elementwise(op, each, layout.matrix.numbers(op)) for each in zip(*operands, strict=True)]
        return [_fragments.of_runs([_fragments.reinterpreted(run, layout.matrix.stored) for run in runs])]

    def _numbers(self, op: Op, fragment: Value, layout: Layout) -> list[Value]:
        runs = _fragments.runs_of(fragment)
        if layout.has_copies and layout.matrix.role in self.stale and _thread_local.is_possible(layout):
            runs = [_thread_local.refreshed(run, layout) for run in runs]
        return [_fragments.reinterpreted(run, layout.matrix.numbers(op)) for run in runs]

    def _product(self, op: Op, left: Factor, right: Factor, sums: Sequence[Value]) -> list[Value]:
        """The sums have at least 32 bits, so a narrower result is rounded once."""
        result = b.element_type(sums[0].type)
        inputs = max((b.element_type(factor.runs[0].type) for factor in (left, right)), key=b.bit_width)
        word = ir.F32Type.get() if isinstance(result, ir.FloatType) else b.integer(32)
        wide = max(word, inputs, result, key=b.bit_width)
        if b.bit_width(wide) > b.bit_width(word):
            inputs = wide
        sums = [_fragments.converted(run, wide) for run in sums]
        if self.cores is not None and any(each.sums == str(wide) for each in self.cores.instructions_for(str(inputs))):
            sums = _matrix_products.on_cores(self.cores, inputs, left, right, sums)
        else:
            warn(op, f"{_SLOW}: {self.why_plain}")
            sums = _matrix_products.plainly(inputs, left, right, sums)
        return [_fragments.converted(run, result) for run in sums]


def _elementwise(op: Op, runs: Sequence[Value], result: Type) -> Value:
    kind = b.enum_of(op, "opType")
    if kind in ("extf", "truncf"):
        return _fragments.converted(runs[0], result)
    operands = [_fragments.filled(runs[0], 0), *runs] if kind == "negates" else runs
    return b.value(f"arith.{mma.KINDS[kind][0]}", runs[0].type, *operands)
