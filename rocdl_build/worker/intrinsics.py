"""The ops of a lowered gpu module that stand for one of the target's intrinsics, which a chip may lack."""

from collections.abc import Iterable

from rocdl_build.digests import key_of
from rocdl_build.spec import shipped
from rocdl_build.worker import ops
from rocdl_build.worker.ops import Op


def name_of(op: Op) -> str:
    """As the source has it."""
    name: str = op.name
    if name == "llvm.call_intrinsic":
        return str(ops.attribute(op, "intrin"))
    return str(ops.attribute(op, "callee", "")) if name == "llvm.call" else name


def distinct(everything: Iterable[Op]) -> dict[str, Op]:
    """The first of each kind, by a key that is the same with and without locations, and is no function's name."""
    prefixes = tuple(shipped.mlir_facts()["llvm-output"]["intrinsics"])
    found: dict[str, Op] = {}
    for op in everything:
        if (name := name_of(op)).startswith(prefixes):
            types = [str(value.type) for value in ops.operands(op) + ops.results(op)]
            attributes = sorted((key, str(value)) for key, value in ops.attributes(op).items())
            found.setdefault(f"{name} {key_of([types, attributes])[:8]}", op)
    return found
