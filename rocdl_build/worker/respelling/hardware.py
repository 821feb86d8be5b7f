"""amdgpu and rocdl ops whose sizes and constant operands have moved."""

import re

from rocdl_build.spec import shipped
from rocdl_build.worker.respelling.found import Found, NotApplicable, dictionary, untyped


def mfma_sizes(found: Found) -> str:
    attributes = found.attributes("attributes")
    if not {"m", "n", "k"} <= attributes.keys():
        raise NotApplicable
    sizes = "x".join(untyped(attributes.pop(name)) for name in "mnk")
    return found.filled(found.rule["today"], sizes=sizes, attributes=dictionary(attributes))


def wmma_sizes(found: Found) -> str:
    """There was only 16x16x16, but for one instruction of gfx12 that takes twice as many 4-bit integers."""
    operand, result = (found.source.shaped(found.code(name)) for name in ("operand", "result"))
    attributes = found.attributes("attributes")
    if "k" in attributes:
        raise NotApplicable
    k = "32" if operand.element.endswith("i4") and (operand.sizes, result.sizes) == (("8",), ("4",)) else "16"
    sized = dictionary({"m": "16 : i32", "n": "16 : i32", "k": f"{k} : i32"} | attributes)
    return found.filled(found.rule["today"], k=k, attributes=sized)


def immediates(found: Found) -> str:
    """Fills `today` with each named group as a number, or as a case of the enum that the group is named for."""
    enums = shipped.table("data/older-syntax")["enum"]
    words = {}
    for name in found.match.groupdict():
        number = _number(found, found.code(name))
        words[name] = _case(number, enums[name]) if name in enums else str(number)
    return found.filled(found.rule["today"], **words)


def _number(found: Found, word: str) -> int:
    if not word.startswith("%"):
        return int(word, 16 if "x" in word else 10)
    earlier = found.source.code[: found.match.start()]
    function = re.split(r"\b(?:func|gpu|llvm)\.func\b", earlier)[-1]
    definitions = re.findall(rf"{re.escape(word)}\s*=\s*(.*)", function)
    constant = r"(?:arith\.constant\s+|llvm\.mlir\.constant\s*\(\s*)(\d+|true|false)\b"
    if not definitions or not (value := re.match(constant, definitions[-1])):
        raise NotApplicable
    return int(value[1]) if value[1].isdecimal() else int(value[1] == "true")


def _case(number: int, enum: dict[str, list[str]]) -> str:
    if number < len(enum["values"]):
        return enum["values"][number]
    bits = enum.get("bits", [])
    if number >> len(bits):
        raise NotApplicable
    return "|".join(name for position, name in enumerate(bits) if number >> position & 1)
