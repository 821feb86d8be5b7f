"""Reads the constants that MLIR prints."""

import math
import re

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.dtypes import float_dtype
from rocdl_build.runtime.sim import values
from rocdl_build.runtime.sim.errors import NotModelled
from rocdl_build.runtime.sim.types import Type, integer
from rocdl_build.runtime.sim.values import Value


def constant(text: str, kind: Type) -> Value:
    if kind.kind == "aggregate":
        return values.filled(kind, constant_bytes(text, kind))
    return _elements(text, kind.element, kind.lanes or 1).reshape(1, *kind.shape)


def constant_bytes(text: str, kind: Type) -> Array:
    """For arrays of any depth, whose elements are alike."""
    leaf, count = kind, 1
    while leaf.kind == "aggregate":
        if len(set(leaf.members)) != 1:
            raise NotModelled(f"the constant {text[:60]}")
        leaf, count = leaf.members[0], count * leaf.repeat * len(leaf.members)
    elements = _elements(text, leaf.element, count * (leaf.lanes or 1)).reshape(count, *leaf.shape)
    data = np.zeros((count, leaf.stride), np.uint8)
    data[:, : leaf.size] = values.to_bytes(elements, leaf)
    return data.reshape(-1)[: kind.size]


def _elements(text: str, kind: Type, count: int) -> Array:
    literal, _, written_as = text.rpartition(" : ") if " : " in text else (text, "", "")
    if blob := re.fullmatch(r'dense<"0x(\w*)">', literal):
        found = _from_hexadecimal(blob[1], kind, count)
    elif re.fullmatch(r"(dense<)?[-+\w.,\s\[\]():]*>?", literal):
        words = re.findall(r"[-+\w.]+", re.sub(r"^dense<| : \w+", "", literal))
        found = np.concatenate([_element(word, kind, written_as) for word in words]) if words else np.zeros(0)
    else:
        raise NotModelled(f"the constant {text[:60]}")
    if len(found) not in (1, count):
        raise NotModelled(f"the constant {text[:60]}")
    return np.resize(found, count).astype(kind.dtype)


def _from_hexadecimal(digits: str, kind: Type, count: int) -> Array:
    data = np.frombuffer(bytes.fromhex(digits), np.uint8)
    if kind.bits == 1 and len(data) == math.ceil(count / 8) != count:
        return np.unpackbits(data, count=count, bitorder="little")
    elements: Array = values.from_bytes(data.reshape(-1, kind.size), kind)
    return elements


def _element(word: str, kind: Type, written_as: str) -> Array:
    if word in ("true", "false"):
        return np.array([word == "true"], kind.dtype)
    if re.fullmatch(r"-?\d+|0x\w+", word):
        # A float that has no short decimal form is printed as its bits.
        bits = values.wrapped(np.array([int(word, 0)], object), integer(kind.bits))
        return bits.view(kind.dtype) if kind.kind == "float" else bits
    if kind.kind == "float":
        return np.array([float(word)]).astype(kind.dtype)
    # LLVM has no floats of 8 bits or fewer, and holds them as integers.
    if (narrow := float_dtype(written_as.rstrip(">").rpartition("x")[2])) is None or narrow.itemsize > 1:
        raise NotModelled(f"the constant {word} : {written_as}")
    return np.array([float(word)]).astype(narrow).view(np.uint8)
