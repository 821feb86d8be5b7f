"""Reads the target triple of a file of LLVM IR. MLIR overwrites it on loading one, so nothing later can tell."""

import re

_MAGIC = b"BC\xc0\xde"
_WRAPPER_MAGIC = b"\xde\xc0\x17\x0b"
_ENTER_BLOCK, _PLAIN_RECORD = 1, 3
_MODULE_BLOCK = 8
_TRIPLE_RECORD = 2


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._data, self._position = data, 0

    def fixed(self, width: int) -> int:
        start, shift = divmod(self._position, 8)
        if start >= len(self._data):
            raise EOFError
        self._position += width
        return int.from_bytes(self._data[start : start + 8], "little") >> shift & (1 << width) - 1

    def variable(self, width: int) -> int:
        value = shift = 0
        while True:
            value |= self.fixed(width - 1) << shift
            shift += width - 1
            if not self.fixed(1):
                return value

    def skip_words(self, count: int) -> None:
        """From the next boundary of 32 bits."""
        self._position += -self._position % 32 + 32 * count


def triple_of(data: bytes) -> str:
    """Of bitcode or text. Empty if it names none."""
    if data.startswith(_WRAPPER_MAGIC):
        data = data[int.from_bytes(data[8:12], "little") :]
    if not data.startswith(_MAGIC):
        found = re.search(rb'^\s*target\s+triple\s*=\s*"([^"]*)"', data, re.MULTILINE)
        return found[1].decode("ascii", "replace") if found else ""
    try:
        return _from_bitstream(_Bits(data[len(_MAGIC) :]))
    except EOFError:
        return ""


def _from_bitstream(bits: _Bits) -> str:
    """LLVM writes the triple before the module's first abbreviation, so none has to be understood."""
    width = 2
    while (entry := bits.fixed(width)) in (_ENTER_BLOCK, _PLAIN_RECORD):
        if entry == _ENTER_BLOCK:
            block, inner_width = bits.variable(8), bits.variable(4)
            bits.skip_words(0)
            words = bits.fixed(32)
            if block == _MODULE_BLOCK:
                width = inner_width
            else:
                bits.skip_words(words)
        else:
            code = bits.variable(6)
            operands = [bits.variable(6) for _ in range(bits.variable(6))]
            if code == _TRIPLE_RECORD:
                return "".join(chr(operand & 0x7F) for operand in operands)
    return ""
