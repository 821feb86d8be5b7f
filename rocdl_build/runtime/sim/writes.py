"""Finds the pointer parameters that a kernel cannot write through. Reads of their buffers need no record."""

import collections

from rocdl_build.runtime import program

_ONLY_READ_OR_PASS_ON = (
    "llvm.load",
    "llvm.intr.masked.load",
    "llvm.intr.masked.gather",
    "llvm.getelementptr",
    "llvm.addrspacecast",
    "llvm.insertvalue",
    "llvm.extractvalue",
    "llvm.select",
    "llvm.icmp",
    "llvm.br",
    "llvm.cond_br",
    "llvm.switch",
)


def written_parameters(function: program.Function) -> set[int]:
    """By position. A pointer that reaches any op outside a short list counts as written."""
    holds_pointer = {number for number, kind in enumerate(function.types) if "ptr" in kind}
    sources: dict[int, set[int]] = collections.defaultdict(set)
    waiting: list[int] = []
    for op in (op for block in function.blocks for op in block.ops):
        pointers = holds_pointer.intersection(op.operands)
        if op.name in ("llvm.load", "llvm.inttoptr") and op.results[0] in holds_pointer:
            return set(range(len(function.blocks[0].arguments)))  # it could point anywhere
        if op.name not in _ONLY_READ_OR_PASS_ON:
            waiting += pointers
        arguments = [argument for successor in op.successors for argument in function.blocks[successor].arguments]
        for value in holds_pointer.intersection((*op.results, *arguments)):
            sources[value] |= pointers
    written: set[int] = set()
    while waiting:
        if (value := waiting.pop()) not in written:
            written.add(value)
            waiting += sources[value]
    return {position for position, value in enumerate(function.blocks[0].arguments) if value in written}
