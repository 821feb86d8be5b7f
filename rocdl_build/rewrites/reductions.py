"""gpu.subgroup_reduce and gpu.all_reduce, over exactly the threads that take part."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _divergence, _effects, _lanes, _lifting
from rocdl_build.rewrites._agreement import Agreement
from rocdl_build.rewrites._block_reduction import BlockReduction
from rocdl_build.rewrites._combining import Combiner
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites._wave_reduction import WaveReduction
from rocdl_build.worker import ops
from rocdl_build.worker.ops import Op


class Reductions(Rewrite, frozen=True):
    wave_size: int
    # The chip's capabilities.
    has: tuple[str, ...] = ()

    def triggers(self) -> Sequence[str]:
        return ("gpu.all_reduce", "gpu.subgroup_reduce")

    def apply(self, module: Op) -> None:
        self._lower_all_reduces(module)
        for op in ops.find(module, "gpu.subgroup_reduce"):
            self._lower_subgroup_reduce(op)

    def _lower_all_reduces(self, module: Op) -> None:
        # All are lifted before any is expanded, while each is still one op that is known to be uniform.
        block_wide = [(_stand_in(op), op) for op in ops.find(module, "gpu.all_reduce")]
        for stand_in, op in block_wide:
            if "uniform" not in op.attributes:
                _lifting.require_called_by_all(stand_in)
                _lifting.lift(stand_in)
        barriers = [op for op in ops.find(module, "gpu.barrier") if _orders_block(op)]
        waits = [stand_in.block for stand_in, _ in block_wide] + [op.block for op in barriers]
        for stand_in, op in block_wide:
            # Each has a buffer of its own, so any other barrier on its way round keeps the waves together.
            can_overtake = _may_run_again(stand_in) and waits.count(stand_in.block) == 1
            by_wave = WaveReduction(Combiner(op), self.wave_size, self.has, self.wave_size)
            with b.before(stand_in):
                b.replace(stand_in, BlockReduction(stand_in, by_wave, can_overtake).build())
            op.erase()

    def _lower_subgroup_reduce(self, op: Op) -> None:
        size = ops.integer_attribute(op, "cluster_size", self.wave_size)
        stride = ops.integer_attribute(op, "cluster_stride", 1)
        _lanes.require_within_wave(op, size * stride, self.wave_size)
        reduction = WaveReduction(Combiner(op), self.wave_size, self.has, size, stride)
        source, threads = ops.operands(op)[0], _lanes.known_threads(op)
        with b.before(op):
            if (_is_in_kernel(op) and _divergence.is_reached_by_all(op)) or self._is_reached_by_whole_waves(op):
                b.replace(op, reduction.over_launched_lanes(source, threads))
            else:
                b.replace(op, reduction.over_any_lanes(source))

    def _is_reached_by_whole_waves(self, op: Op) -> bool:
        """`uniform` only vouches for callers that we cannot see: code for 32 lanes says it of half a wave."""
        block = _lanes.known_block(op)
        if block is None or not (_is_in_kernel(op) or "uniform" in op.attributes):
            return False
        return Agreement(self.wave_size, self.wave_size, block).on_reaching(op)


def _orders_block(barrier: Op) -> bool:
    """Whether it holds all of the block's threads, and orders their LDS."""
    fenced = str(ops.attributes(barrier).get("address_spaces", b.WORKGROUP_SPACE))
    return b.enum_of(barrier, "scope") == "workgroup" and not ops.operands(barrier) and b.WORKGROUP_SPACE in fenced


def _is_in_kernel(op: Op) -> bool:
    return ops.is_kernel(ops.enclosing(op, *_effects.FUNCTIONS))


def _may_run_again(op: Op) -> bool:
    """In one thread: in a helper, in a loop, or under an op that is not known."""
    for inner in _divergence.nesting(op):
        holder = ops.parent(inner)
        runs_once = ops.is_kernel(holder) or _effects.is_in(holder, "regions.always", "regions.branches")
        if not runs_once or inner.block in _divergence.reachable(inner.block.successors):
            return True
    return False


def _stand_in(op: Op) -> Op:
    """Takes the op's place. The op is kept aside, as the pattern for its combining region."""
    result = ops.result(op)
    with b.before(op):
        stand_in = _lifting.stand_in_for(op)
        op.operands[0] = b.poison(result.type)
    result.replace_all_uses_with(ops.result(stand_in))
    op.detach_from_parent()
    return stand_in
