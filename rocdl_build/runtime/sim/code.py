"""A function, prepared for running: its ops decoded, and its blocks in the order in which threads reconverge."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import networkx as nx

from rocdl_build.protocol import Place
from rocdl_build.runtime import program
from rocdl_build.runtime.sim.types import Type, parse_type


class Instruction:
    def __init__(self, op: program.Op, types: Sequence[str], is_used_elsewhere: bool) -> None:
        self.operands, self.results, self.successors = op.operands, op.results, op.successors
        self.attributes: dict[str, Any] = op.attributes
        self.place: Place = op.place
        # A direct call goes by its callee, so that library functions can be modelled like ops.
        self.name = str(op.attributes.get("callee") or op.attributes.get("intrin") or op.name)
        self.is_call = op.name == "llvm.call" and "callee" in op.attributes
        # Threads that have left a loop still need the value that they last gave it.
        self.is_used_elsewhere = is_used_elsewhere
        self.is_atomic = bool(self.attributes.get("ordering"))
        self._types = types
        # For an op to keep what it has worked out from its attributes.
        self.memo: Any = None

    @functools.cached_property
    def type(self) -> Type:
        """Of the result."""
        return parse_type(self._types[self.results[0]])

    @functools.cached_property
    def types(self) -> tuple[Type, ...]:
        """Of the operands."""
        return tuple(parse_type(self._types[operand]) for operand in self.operands)


@dataclass(frozen=True)
class Block:
    arguments: tuple[int, ...]
    body: tuple[Instruction, ...]
    terminator: Instruction


@dataclass(frozen=True)
class LoopEnd:
    """Where threads that go round again wait for the rest of the trip."""

    header: int
    # It may be waiting for another wave, through an atomic or a volatile load.
    may_spin: bool


class Code:
    def __init__(self, function: program.Function) -> None:
        self.function = function
        used_elsewhere: set[int] = set()
        for block in function.blocks:
            own = {result for op in block.ops for result in op.results}
            used_elsewhere |= {operand for op in block.ops for operand in op.operands} - own
        self.blocks = [_block(block, function.types, used_elsewhere) for block in function.blocks]
        _mark_first_guesses([op for block in self.blocks for op in block.body])
        graph: nx.DiGraph[int] = nx.DiGraph()
        graph.add_node(0)
        graph.add_edges_from((n, after) for n, block in enumerate(self.blocks) for after in block.terminator.successors)
        self._rank = {block: rank for rank, block in enumerate(reversed(list(nx.dfs_postorder_nodes(graph, 0))))}
        # The threads at the earliest place always go first, so those that branched apart meet again.
        self.order = list(self._ordered(nx.DiGraph(graph.subgraph(self._rank))))
        self.position = {place: position for position, place in enumerate(self.order) if isinstance(place, int)}
        self.loop_end = {end.header: position for position, end in enumerate(self.order) if isinstance(end, LoopEnd)}

    def _ordered(self, graph: "nx.DiGraph[int]") -> Iterator[int | LoopEnd]:
        """Topological, with each loop in one piece."""
        condensed = nx.condensation(graph)
        members: dict[int, set[int]] = {part: condensed.nodes[part]["members"] for part in condensed}
        headers = {part: min(blocks, key=self._rank.__getitem__) for part, blocks in members.items()}
        for part in nx.lexicographical_topological_sort(condensed, key=lambda part: self._rank[headers[part]]):
            header, blocks = headers[part], members[part]
            yield header
            if len(blocks) > 1 or graph.has_edge(header, header):
                yield from self._ordered(nx.DiGraph(graph.subgraph(blocks - {header})))
                yield LoopEnd(header, any(_can_wait(op) for block in blocks for op in self.blocks[block].body))

    @functools.cached_property
    def may_reach_barrier(self) -> bool:
        return any(
            re.match(r"rocdl\.(s\.)?barrier|llvm\.inline_asm", op.name)
            or (op.is_call and not op.name.startswith("__oc"))
            for block in self.blocks
            for op in block.body
        )


def _block(block: program.Block, types: Sequence[str], used_elsewhere: set[int]) -> Block:
    *body, terminator = (Instruction(op, types, not used_elsewhere.isdisjoint(op.results)) for op in block.ops)
    return Block(block.arguments, tuple(body), terminator)


def _mark_first_guesses(ops: Sequence[Instruction]) -> None:
    """An atomic that is lowered to a compare-and-swap loop starts with a plain load. That is no race."""
    swaps = {op.place for op in ops if op.name.endswith((".cmpxchg", ".cmpswap")) and op.place[1]}
    for op in ops:
        if op.name.endswith(".load") and op.place in swaps:
            op.is_atomic = True


def _can_wait(op: Instruction) -> bool:
    is_polling = op.name == "llvm.load" and (op.attributes.get("ordering") or "volatile_" in op.attributes)
    return bool(is_polling or op.name in ("llvm.cmpxchg", "llvm.atomicrmw") or ".atomic." in op.name)
