"""Spreads a kernel's mapped loops over its blocks, waves and threads, for a launch of any size."""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _divergence, _effects, _loop_checks, _mapping, _placing, _teams
from rocdl_build.rewrites._mapping import BLOCK, LANE, LEVELS, LINEAR, THREAD, WAVE, Axis, axis_of
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op

_IN_FIRST_BLOCK = "in_first_block"


class SpreadLoops(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return _mapping.LOOPS

    def apply(self, module: Op) -> None:
        # All are judged before any changes, while each is still one op.
        loops = [loop for loop in _mapping.mapped_loops(module) if _loop_checks.is_to_be_spread(loop, module)]
        for loop in loops:
            _loop_checks.require_no_loop_behind_call(loop, loops, module)
        must_wait = [_loop_checks.must_wait_for_other_blocks(loop, loops, module) for loop in loops]
        for loop, is_confined in zip(loops, must_wait, strict=True):
            outermost = _mapping.unfold(loop)[0]
            if is_confined:
                outermost.attributes[_IN_FIRST_BLOCK] = ir.UnitAttr.get()
        for function in ops.children(module):
            _spread_inside(function, team=None, is_anonymous=False)
        for loop in ops.find(module, "scf.for"):
            for mark in {_mapping.AXIS, _IN_FIRST_BLOCK}.intersection(loop.attributes):
                del loop.attributes[mark]


def _spread_inside(holder: Op, team: str | None, is_anonymous: bool) -> None:
    """`team` is the level of the nearest loop that is spread, and `is_anonymous` says that its threads are alike."""
    for loop, axis in _outermost(holder, team):
        nest = _nest(loop, axis, team, is_anonymous)
        level, innermost = nest[0][1].level, nest[-1][0]
        is_reached_by_all = _divergence.is_reached_by_all(loop)
        if level != BLOCK:
            _require_together(nest, is_reached_by_all)
        inner = [each for each, _ in _outermost(innermost, level)]
        writes_once = level in (BLOCK, WAVE) and is_reached_by_all and _is_anonymous(loop, inner)
        if writes_once:
            _teams.write_once(innermost, level, inner, innermost)
        elif level == BLOCK:
            _teams.store_matrices_once(innermost, inner)
        # Inner loops go first, while this one's index still looks the same for all threads.
        _spread_inside(innermost, level, writes_once)
        if is_reached_by_all:
            _teams.wait_around(loop, WAVE if level == LANE else BLOCK, holder)
        if _IN_FIRST_BLOCK in loop.attributes:
            _placing.keep_to_first_block(loop)
        else:
            _placing.spread(nest)


def _outermost(holder: Op, team: str | None) -> list[tuple[Op, Axis]]:
    """The loops that can be spread over the team. It runs the others whole."""
    found = []
    for op in ops.children(holder):
        axis = axis_of(op)
        if axis and (team is None or (team in (BLOCK, WAVE) and LEVELS.index(axis.level) > LEVELS.index(team))):
            found.append((op, axis))
        else:
            found += _outermost(op, team)
    return found


def _nest(loop: Op, axis: Axis, team: str | None, is_anonymous: bool) -> _placing.Nest:
    """The loop, and those directly inside it that take other directions of its level."""
    if team == WAVE:
        return [(loop, Axis(LANE, LINEAR))]
    if axis.level == LANE and is_anonymous:
        return [(loop, Axis(THREAD, LINEAR))]  # each wave would repeat it
    nest = [(loop, axis)]
    while axis.direction != LINEAR:
        working = [op for op in ops.children(nest[-1][0]) if _has_effect(op)]
        inner = axis_of(working[0]) if len(working) == 1 else None
        if inner is None or inner.level != axis.level or inner.direction in (LINEAR, *(a.direction for _, a in nest)):
            break
        nest.append((working[0], inner))
    return nest


def _has_effect(op: Op) -> bool:
    return bool(_teams.accesses_in(op).writes) or any(_effects.is_in(each, "block-wide") for each in ops.walk(op))


def _require_together(nest: _placing.Nest, is_reached_by_all: bool) -> None:
    loop = nest[0][0]
    if not is_reached_by_all or not _divergence.is_uniform(*(ops.operands(each)[1] for each, _ in nest)):
        raise Refusal(
            loop,
            "all threads of the block must reach this mapped loop, with the same bounds, and they may not; "
            "move it out of the branch or loop around it, or take its mapping off",
        )
    for op in _effects.with_callees(loop, ops.enclosing(loop, "gpu.module")):
        is_within_wave = "subgroup" in str(ops.attributes(op).get("scope"))
        if _effects.is_in(op, "block-wide") and not is_within_wave and not _placing.fits_exactly(nest):
            raise Refusal(
                op,
                f"{op.name} is inside a mapped loop that may not have exactly one iteration for each thread; "
                "map the loop to threads and give the kernel that known_block_size, or split the loop here",
            )


def _is_anonymous(loop: Op, inner: Sequence[Op]) -> bool:
    module = ops.enclosing(loop, "gpu.module")
    shared_out = {op for each in inner for op in ops.walk(each)}
    members = [op for op in _effects.with_callees(loop, module) if op not in shared_out]
    return not _loop_checks.tells_threads_apart(members, loop, module)
