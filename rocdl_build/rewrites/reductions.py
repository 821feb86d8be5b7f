"""gpu.subgroup_reduce and gpu.all_reduce, over exactly the threads that take part."""

import functools
import math
from collections.abc import Callable, Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _lanes, _lifting
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

Combine = Callable[[Value, Value], Value]
LARGEST_BLOCK = 1024


class Reductions(Rewrite, frozen=True):
    wave_size: int

    def triggers(self) -> Sequence[str]:
        return ("gpu.all_reduce", "gpu.subgroup_reduce")

    def apply(self, module: Op) -> None:
        _lower_all_reduces(module, self.wave_size)
        for op in ops.find(module, "gpu.subgroup_reduce"):
            _lower_subgroup_reduce(op, self.wave_size)


def _lower_all_reduces(module: Op, wave: int) -> None:
    # All are lifted before any is expanded, while each is still one op that is known to be uniform.
    block_wide = [(op, _stand_in(op)) for op in ops.find(module, "gpu.all_reduce")]
    in_doubt = [stand_in for op, stand_in in block_wide if "uniform" not in op.attributes]
    for stand_in in in_doubt:
        _lifting.require_called_by_all(stand_in)
        _lifting.lift(stand_in)
    for op, stand_in in block_wide:
        with b.before(stand_in):
            b.replace(stand_in, _over_block(module, stand_in, _combiner(op), wave))
        op.erase()


def _lower_subgroup_reduce(op: Op, wave: int) -> None:
    size = ops.integer_attribute(op, "cluster_size", wave)
    stride = ops.integer_attribute(op, "cluster_stride", 1)
    _lanes.require_within_wave(op, size * stride, wave)
    full = "uniform" in op.attributes and _whole_waves(op, wave)
    with b.before(op):
        b.replace(op, _over_wave(ops.operands(op)[0], _combiner(op), wave, full, size, stride))


def _stand_in(op: Op) -> Op:
    """Takes the op's place. The op is kept aside, as the pattern for its combining region."""
    result = ops.result(op)
    with b.before(op):
        stand_in = _lifting.stand_in_for(op)
        op.operands[0] = b.poison(result.type)
    result.replace_all_uses_with(ops.result(stand_in))
    op.detach_from_parent()
    return stand_in


def _whole_waves(op: Op, wave: int) -> bool:
    block = _lanes.known_block(op)
    return block is not None and math.prod(block) % wave == 0


def _combiner(op: Op) -> Combine:
    if "op" not in op.attributes:
        return functools.partial(_run_region, op)
    name = b.enum_of(op, "op")
    if name in ("add", "mul", "and", "or", "xor"):
        is_float = isinstance(b.element_type(ops.result(op).type), ir.FloatType)
        name += "f" if is_float else "i"
    return functools.partial(b.arith, name)


def _run_region(op: Op, left: Value, right: Value) -> Value:
    """Builds a copy of the op's combining region, applied to `left` and `right`."""
    copy: Op = op.clone(ip=False).operation
    holder = ir.Operation.create("scf.execute_region", [left.type], regions=1)
    for block in list(ops.regions(copy)[0].blocks):
        block.append_to(ops.regions(holder)[0])
    entry = ops.body(holder)
    for position, operand in ((1, right), (0, left)):
        entry.arguments[position].replace_all_uses_with(operand)
        entry.erase_argument(position)
    for end in ops.children(holder, "gpu.yield"):
        with b.before(end):
            b.create("scf.yield", [], ops.operands(end))
        end.erase()
    copy.erase()
    return ops.result(holder)


def _fold(combine: Combine, total: Value, started: Value, fetch: Callable[[], Value], wanted: Value) -> b.Values:
    """Adds an item to a total that may still be empty. A region has no identity to start from."""

    def add() -> b.Values:
        item = fetch()
        return b.branch(started, [item.type], lambda: [combine(total, item)], lambda: [item])

    return [b.branch(wanted, [total.type], add, lambda: [total])[0], b.arith("ori", started, wanted)]


def _over_wave(source: Value, combine: Combine, wave: int, full: bool, size: int, stride: int = 1) -> Value:
    def butterfly() -> b.Values:
        total, word = source, b.integer(32)
        for step in range(size.bit_length() - 1):
            distance = stride << step
            if distance == 32 and stride == 1:
                # Each half now agrees on its total, and readlane crosses halves on every chip.
                lower_half = _lanes.read_lane(total, b.constant(0, word))
                upper_half = _lanes.read_lane(total, b.constant(32, word))
                total = combine(lower_half, upper_half)
            else:
                total = combine(total, _exchanged(total, distance, wave))
        return [total]

    if full:
        return butterfly()[0]
    active = _lanes.active_lanes(wave)

    def lane_by_lane() -> b.Values:
        own = _lanes.lane_id()
        # The bits of a lane's number that say which cluster it is in.
        cluster_bits = (wave - 1) & ~((size - 1) * stride)

        def visit(lane: Value, total: Value, started: Value) -> b.Values:
            elsewhere = b.arith("andi", b.arith("xori", lane, own), cluster_bits)
            item = _lanes.read_lane(source, lane)  # by all lanes, since it is read from one of them
            return _fold(combine, total, started, lambda: item, b.compare("eq", elsewhere, 0))

        return _lanes.over_lanes(active, [source, b.constant(0, b.integer(1))], visit)[:1]

    return b.branch(b.compare("eq", active, -1), [source.type], butterfly, lane_by_lane)[0]


def _exchanged(source: Value, distance: int, wave: int) -> Value:
    def shuffle(word: Value) -> Value:
        operands = [word, b.constant(distance, word.type), b.constant(wave, word.type)]
        mode = ir.Attribute.parse("#gpu<shuffle_mode xor>")
        return ops.results(b.create("gpu.shuffle", [word.type, b.integer(1)], operands, mode=mode))[0]

    return _lanes.by_words(shuffle, source)


def _over_block(module: Op, stand_in: Op, combine: Combine, wave: int) -> Value:
    """Each wave leaves its total in LDS, and every thread folds those in the same order."""
    source, taking_part = ops.operands(stand_in)
    everyone = b.constant_of(taking_part) is not None
    block = _lanes.known_block(stand_in)
    threads = math.prod(block) if block else LARGEST_BLOCK
    slots = (threads + wave - 1) // wave
    space = ir.Attribute.parse(b.WORKGROUP_SPACE)
    totals = b.workgroup_buffer(module, ir.MemRefType.get([slots], source.type, memory_space=space))
    slot, true = _lanes.wave_index(stand_in, wave), b.constant(1, b.integer(1))
    filled = None
    if not everyone:
        filled = b.workgroup_buffer(module, ir.MemRefType.get([slots], true.type, memory_space=space))
        anyone = b.compare("ne", b.value("rocdl.ballot", b.integer(wave), taking_part), 0)
        b.create("memref.store", [], [anyone, filled, slot])

    def publish() -> b.Values:
        total = _over_wave(source, combine, wave, everyone and _whole_waves(stand_in, wave), wave)
        # Lanes can disagree when a region does not commute; the first one has combined in thread order.
        first = _lanes.by_words(lambda word: b.value("rocdl.readfirstlane", word.type, word), total)
        b.create("memref.store", [], [first, totals, slot])
        return []

    def visit(position: Value, total: Value, started: Value) -> b.Values:
        wanted = true if filled is None else b.value("memref.load", true.type, filled, position)
        # A wave that takes no part has left its slot unwritten.
        return _fold(combine, total, started, lambda: b.value("memref.load", source.type, totals, position), wanted)

    b.branch(taking_part, [], publish)
    b.create("gpu.barrier")
    start = [source, b.constant(0, true.type)]
    result = b.counted_loop(b.constant(0, b.index()), _lanes.wave_count(stand_in, wave), start, visit)[0]
    # Without this one, a fast wave could start the next reduction over totals that others still read.
    b.create("gpu.barrier")
    return result
