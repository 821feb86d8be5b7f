"""A vector.contract that a whole wave runs alike, as gpu.subgroup_mma ops. Any other stays, with a warning.

convert-vector-to-gpu does not ask whether the threads agree, has no bf16, and says nothing of what it leaves.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _effects, _matrix_sources, _matrix_teams, _vectors
from rocdl_build.rewrites import _matrices as mma
from rocdl_build.rewrites._agreement import WARP, Agreement
from rocdl_build.rewrites._matrix_sources import ELEMENTWISE, Builder, Sources, Unsuitable, matrix_of, turns
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites._whole_waves import widen_branches_around
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value
from rocdl_build.worker.warning import warn

_CONTRACT, _WRITE = "vector.contract", "vector.transfer_write"
# The operands of an scf.for before those that it carries.
_BOUNDS = 3


class VectorToMma(Rewrite, frozen=True):
    # Of all chips, which share this step.
    wave_sizes: tuple[int, ...]
    # Only warns of the masks and kinds that a step before the conversion expands.
    only_warn: bool = False

    def triggers(self) -> Sequence[str]:
        return (_CONTRACT,)

    def apply(self, top: Op) -> None:
        for module in ops.children(top, "gpu.module"):
            webs: list[_Web] = []
            for op in ops.find(module, _CONTRACT):
                try:
                    _require_plain_sum(op)
                    if not self.only_warn and not any(ops.result(op) in web.sums for web in webs):
                        webs.append(self._agreed(_Web(op), module))
                except Unsuitable as cause:
                    warn(op, f"this vector.contract does not go to the matrix cores: {cause}")
            for web in webs:
                web.convert()

    def _agreed(self, web: _Web, module: Op) -> _Web:
        function = ops.enclosing(web.members[0], *_effects.FUNCTIONS)
        entries = [
            each for each in _matrix_teams.entries_of(module) if function in _matrix_teams.reached(each.function)
        ]
        for op in web.members:
            widen_branches_around(op, [(size, entry.block) for entry in entries for size in self.wave_sizes])
        collective = [(op, ops.operands(op)) for op in (*web.members, *web.sources.members)]
        for entry, size in itertools.product(entries, self.wave_sizes):
            if objection := entry.objection(Agreement(WARP, size, entry.block), collective):
                raise Unsuitable(objection.cause)
        return web


def _require_plain_sum(contract: Op) -> None:
    if _vectors.mask_around(contract) is not None:
        raise Unsuitable("it has a mask")
    if "kind" in contract.attributes and b.enum_of(contract, "kind") != "add":
        raise Unsuitable("its kind is not add")


class _Web:
    """All the vectors that are one accumulator, from where it starts to where it is written. All change, or none."""

    def __init__(self, contract: Op) -> None:
        self.sums: list[Value] = [ops.result(contract)]
        self.sources = Sources()
        self.members: list[Op] = []
        self._changes: list[Callable[[], object]] = []
        self._replacements: list[tuple[Op, Builder]] = []
        self._spent: list[Op] = []
        for vector in self.sums:
            self._follow_back(vector)
            for use in vector.uses:
                self._follow_on(use.owner.operation, use.operand_number)

    def convert(self) -> None:
        for change in self._changes:
            change()
        for op, matrix in [(op, build()) for op, build in self._replacements]:
            b.replace(op, matrix)
        for op in self._spent:
            op.erase()

    def _join(self, *vectors: Value) -> None:
        self.sums += [vector for vector in vectors if vector not in self.sums]

    def _input(self, vector: Value) -> Builder:
        if self.sources.has(vector):
            return self.sources.matrix(vector)
        self._join(vector)
        return lambda: vector

    def _follow_back(self, vector: Value) -> None:
        op = b.producer(vector)
        if op is not None and (op.name == _CONTRACT or op.name in ELEMENTWISE):
            self.members.append(op)
            build = self._product(op) if op.name == _CONTRACT else self._elementwise(op)
            self._replacements.append((op, build))
            return
        kind = matrix_of(vector).type
        self._changes.append(lambda: vector.set_type(kind))
        if op is not None and op.name in ("scf.for", "scf.if"):
            self._carry(op, ops.results(op).index(vector))
        elif op is None and (loop := ir.BlockArgument(vector).owner.owner.operation).name == "scf.for":
            self._join(loop.results[ir.BlockArgument(vector).arg_number - 1])
        else:
            raise Unsuitable(f"its accumulator comes from {'an argument' if op is None else op.name}")

    def _carry(self, holder: Op, number: int) -> None:
        givers = [(end, number) for end in ops.children(holder, "scf.yield")]
        if holder.name == "scf.for":
            givers.append((holder, _BOUNDS + number))
            self._join(ops.body(holder).arguments[1 + number])
        for giver, position in givers:
            self._hand_over(giver, position, self._input(giver.operands[position]))

    def _hand_over(self, giver: Op, position: int, build: Builder) -> None:
        def change() -> None:
            giver.operands[position] = build()

        self._changes.append(change)

    def _follow_on(self, user: Op, position: int) -> None:
        if user.name == _WRITE:
            self._write(user, user.operands[0], is_turned=False)
        elif turns(user) and all(use.owner.operation.name == _WRITE for use in ops.result(user).uses):
            for use in ops.result(user).uses:
                self._write(use.owner.operation, user.operands[0], is_turned=True)
            self._spent.append(user)
        elif user.name in ELEMENTWISE or (user.name == _CONTRACT and position == 2):
            self._join(ops.result(user))
        elif user.name == _CONTRACT:
            raise Unsuitable("its result is a factor of another; write it to workgroup memory, and read it again")
        elif user.name == "scf.for":
            self._join(user.results[position - _BOUNDS])
        elif user.name == "scf.yield" and ops.parent(user).name in ("scf.for", "scf.if"):
            self._join(ops.parent(user).results[position])
        else:
            raise Unsuitable(f"its result goes to {user.name}, and not only on to {_WRITE}")

    def _write(self, write: Op, vector: Value, is_turned: bool) -> None:
        store = _matrix_sources.store(write, is_turned)

        def change() -> None:
            with b.before(write):
                store(vector)

        self.members.append(write)
        self._changes.append(change)
        self._spent.append(write)

    def _elementwise(self, op: Op) -> Builder:
        return _matrix_sources.elementwise(op, matrix_of(ops.result(op)), list(map(self._input, ops.operands(op))))

    def _product(self, op: Op) -> Builder:
        _require_plain_sum(op)
        *maps, outer = [_vectors.dimensions_of(each) for each in ir.ArrayAttr(op.attributes["indexing_maps"])]
        if any(len(each) != 2 for each in (*maps, outer)) or len(set(maps[0]) & set(maps[1]) - set(outer)) != 1:
            raise Unsuitable("it is no product of two matrices")
        *factors, sums = ops.operands(op)
        sides = list(zip(factors, maps, strict=True))
        (left, left_map), (right, right_map) = sides if outer[0] in maps[0] else sides[::-1]
        left, build_left = self._factor(left, "A", is_turned=left_map[0] != outer[0])
        right, build_right = self._factor(right, "B", is_turned=right_map[1] != outer[1])
        kind, build_sums, marks = matrix_of(sums).type, self._input(sums), _matrix_sources.marks(left, right, sums)
        return _matrix_sources.at(
            op, lambda: b.value(mma.COMPUTE, kind, build_left(), build_right(), build_sums(), **marks)
        )

    def _factor(self, vector: Value, role: str, is_turned: bool) -> tuple[Value, Builder]:
        """From before it was widened, since the product does that."""
        byte = "si8"
        while (op := b.producer(vector)) is not None and (turns(op) or op.name == "arith.extf"):
            if str(b.element_type(op.operands[0].type)) not in ("f16", "bf16", "f32") and not turns(op):
                break
            vector, is_turned = op.operands[0], is_turned != turns(op)
        if op is not None and op.name in ("arith.extsi", "arith.extui"):
            vector, byte = op.operands[0], "ui8" if op.name == "arith.extui" else "si8"
        if matrix_of(vector, byte=byte).element == "i32":
            raise Unsuitable("integer factors must have 8 bits")
        return vector, self.sources.matrix(vector, role, is_turned, byte)
