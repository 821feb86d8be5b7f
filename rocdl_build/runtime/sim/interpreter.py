"""Runs a function for a batch of threads, with a mask for each block of code."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from rocdl_build.protocol import Place
from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim import denormals, instructions, values
from rocdl_build.runtime.sim.code import Block, Code, Instruction, LoopEnd
from rocdl_build.runtime.sim.errors import Fault, NotModelled
from rocdl_build.runtime.sim.threads import Active, Threads
from rocdl_build.runtime.sim.values import Value

# Python's own stack sets this.
DEEPEST_CALL = 200
# How often a loop that may be waiting for other waves lets them run.
_TRIPS_PER_TURN = 8

# The threads that wait, by position in Code.order.
Waiting = dict[int, Active]


class Stopped(Exception):
    """A Fault, or something not modelled, with its place."""

    def __init__(self, message: str, place: Place, notes: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.place, self.notes = place, tuple(notes)


def call(threads: Threads, functions: Mapping[str, Code], code: Code, arguments: Sequence[Value]) -> Value:
    """For the threads that are active. Raises Stopped."""
    callers = threads.active
    threads.depth += 1
    frame = _Frame(threads, functions, code)
    for parameter, argument in zip(code.blocks[0].arguments, arguments, strict=True):
        frame.values[parameter] = argument
    frame.run({0: callers})
    threads.depth -= 1
    threads.active = callers
    return frame.result


class _Frame:
    def __init__(self, threads: Threads, functions: Mapping[str, Code], code: Code) -> None:
        self.threads, self.functions, self.code = threads, functions, code
        self.values: list[Value] = [None] * len(code.function.types)
        self.result: Value = None
        flushes = denormals.are_flushed_in(code.function)
        self._behaviour = denormals.flushing_behaviour if flushes else instructions.behaviour
        self._everyone = threads.active.count

    def run(self, waiting: Waiting) -> None:
        trips: dict[int, int] = {}
        while waiting:
            position = min(waiting)
            active = self.threads.active = waiting.pop(position)
            place = self.code.order[position]
            if isinstance(place, LoopEnd):
                trip = trips[place.header] = trips.get(place.header, 0) + 1
                self._go_round(place, trip, active, waiting)
                place = place.header
            else:
                trips.pop(place, None)
            self._run_block(place, active, waiting)

    def _go_round(self, end: LoopEnd, trip: int, active: Active, waiting: Waiting) -> None:
        limit = self.threads.dispatch.settings.step_limit
        if self.threads.checks and trip > limit:
            fault = Fault(
                f"a loop has run past the step limit of {limit} trips", None, "raise the limit if it does end"
            )
            raise self._stopped(fault, self.code.blocks[end.header].terminator)
        if end.may_spin and trip % _TRIPS_PER_TURN == 0:
            self._let_others_run(active, waiting)
            self.threads.active = active

    def _let_others_run(self, spinning: Active, waiting: Waiting) -> None:
        """Other waves are not held up by this loop, and one may have to free what it waits for."""
        size = self.threads.per_block if self.code.may_reach_barrier else self.threads.wave
        is_held = np.repeat(spinning.mask.reshape(-1, size).any(axis=1), size)
        free: Waiting = {}
        for position, parked in list(waiting.items()):
            del waiting[position]
            _join(waiting, position, Active(parked.mask & is_held))
            _join(free, position, Active(parked.mask & ~is_held))
        self.run(free)

    def _run_block(self, number: int, active: Active, waiting: Waiting) -> None:
        block, own = self.code.blocks[number], self.values
        op = block.terminator
        try:
            for op in block.body:
                operands = [own[operand] for operand in op.operands]
                if op.is_call and op.name in self.functions:
                    result = self._call(op, operands)
                else:
                    result = self._behaviour(op.name, op.is_call)(self.threads, op, *operands)
                if op.results:
                    own[op.results[0]] = self._kept(op.results[0], result, active) if op.is_used_elsewhere else result
            op = block.terminator
            self._leave(number, block, active, waiting)
        except (Fault, NotModelled) as error:
            raise self._stopped(error, op) from None

    def _call(self, op: Instruction, arguments: Sequence[Value]) -> Value:
        if self.threads.depth >= DEEPEST_CALL:
            raise Fault(f"calls are nested over the simulator's limit of {DEEPEST_CALL}")
        return call(self.threads, self.functions, self.functions[op.name], arguments)

    def _kept(self, number: int, new: Value, active: Active) -> Value:
        """The other threads keep what they had."""
        old = self.values[number]
        return new if old is None or active.count == self._everyone else values.merged(active.mask, new, old)

    def _leave(self, number: int, block: Block, active: Active, waiting: Waiting) -> None:
        op = block.terminator
        operands = [self.values[operand] for operand in op.operands]
        if op.name == "llvm.return":
            if operands:
                self.result = (
                    operands[0] if self.result is None else values.merged(active.mask, operands[0], self.result)
                )
            return
        takers = _takers(op, operands, active)
        if op.name != "llvm.br":
            del operands[0]
        for successor, taking in zip(op.successors, takers, strict=True):
            parameters = self.code.blocks[successor].arguments
            given, operands = operands[: len(parameters)], operands[len(parameters) :]
            if taking is None or not taking.count:
                continue
            for parameter, value in zip(parameters, given, strict=True):
                self.values[parameter] = self._kept(parameter, value, taking)
            is_back_edge = self.code.position[successor] <= self.code.position[number]
            _join(waiting, self.code.loop_end[successor] if is_back_edge else self.code.position[successor], taking)

    def _stopped(self, error: Fault | NotModelled, op: Instruction) -> Stopped:
        place = op.place if op.place[1] else self.code.function.place
        if isinstance(error, NotModelled):
            return Stopped(f"the simulator does not model {error}", place)
        thread = int(self.threads.active.numbers[0]) if error.thread is None else error.thread
        return Stopped(f"{error}, in {self.threads.show(thread)}", place, error.notes)


def _takers(op: Instruction, operands: Sequence[Array], active: Active) -> list[Active | None]:
    """Who goes to each successor."""
    if op.name == "llvm.br":
        return [active]
    if op.name == "llvm.cond_br":
        condition = operands[0] != 0
        if len(condition) == 1:
            return [active, None] if condition[0] else [None, active]
        return [Active(active.mask & condition), Active(active.mask & ~condition)]
    if op.name == "llvm.switch":
        cases = re.findall(r"-?\d+", op.attributes.get("case_values", "").partition(":")[0])
        hits = [active.mask & (operands[0] == int(case) % 2 ** op.types[0].bits) for case in cases]
        return [Active(active.mask & ~np.any(hits, axis=0)), *map(Active, hits)]
    if op.name == "llvm.unreachable":
        raise Fault("reached code that is marked as unreachable")
    raise NotModelled(f"the op {op.name}")


def _join(waiting: Waiting, position: int, arriving: Active) -> None:
    if arriving.count:
        waiting[position] = Active(waiting[position].mask | arriving.mask) if position in waiting else arriving
