"""A gpu module in the LLVM dialect, as plain data. A worker exports it, so that the simulator needs no MLIR."""

from msgspec import Struct

from rocdl_build.protocol import Place

# An integer or an integer array as such, a string or symbol as its text, and anything else as MLIR prints it.
Attribute = int | str | list[int]
# On an atomic that stores some bits of a byte, and makes no use of the others.
PARTIAL_STORE = "partial_store"
# The constraints of empty inline assembly that only passes a value on.
SAME_REGISTER = "=v,0"


class Op(Struct, frozen=True, array_like=True):
    """Values and blocks are numbered within their function."""

    name: str
    operands: tuple[int, ...]
    results: tuple[int, ...]
    attributes: dict[str, Attribute]
    successors: tuple[int, ...]
    place: Place


class Block(Struct, frozen=True, array_like=True):
    arguments: tuple[int, ...]
    ops: tuple[Op, ...]


class Function(Struct, frozen=True):
    # Of each value.
    types: tuple[str, ...]
    blocks: tuple[Block, ...]
    attributes: dict[str, Attribute]
    place: Place


class Global(Struct, frozen=True):
    type: str
    attributes: dict[str, Attribute]
    # The bytes of a string, or the text of another constant; or else a function that returns the value.
    string: bytes | None
    constant: str | None
    initializer: Function | None
    place: Place


class Module(Struct, frozen=True):
    # Only those that have a body.
    functions: dict[str, Function]
    globals: dict[str, Global]
