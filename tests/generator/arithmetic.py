"""Statements that one thread does alone. Floats are kept finite, so that no NaN's bits can differ."""

import numpy as np
from generator.values import FLOAT_OPS, FLOATS, I1, I8, I32, I64, INTEGER_OPS, INTEGERS, Type, combine

LARGEST_FLOAT = 128


def any_type(scope, lengths=(0, 0, 0, 0, 2, 3, 4)):
    return Type(scope.random.choice([*INTEGERS, *FLOATS]), scope.random.choice(lengths))


def constant(scope, kind, number):
    literal = f"{float(number)}" if kind.is_float else str(number)
    if kind.element == "i1":
        literal = "true" if number else "false"
    text = f"dense<{literal}> : {kind}" if kind.length else literal + ("" if kind == I1 else f" : {kind}")
    return scope.let(kind, f"arith.constant {text}", lambda block, mask: np.array(number))


def binary(scope, name, left, right):
    right = constant(scope, left.type, right) if isinstance(right, int) else right
    text = f"arith.{name} {left}, {right} : {left.type}"
    return scope.let(left.type, text, lambda block, mask: combine(name, left.type, block[left], block[right]))


def below(scope, value, limit):
    """An i32 from 0 to `limit` - 1."""
    value, divisor = convert(scope, value, I32), constant(scope, I32, limit)
    return scope.let(I32, f"arith.remui {value}, {divisor} : i32", lambda block, mask: block[value] % np.uint64(limit))


def select(scope, condition, chosen, otherwise):
    text = f"arith.select {condition}, {chosen}, {otherwise} : {chosen.type}"
    return scope.let(chosen.type, text, lambda block, mask: np.where(block[condition], block[chosen], block[otherwise]))


def cast(scope, name, value, element, meaning):
    kind = value.type.of(element)
    return scope.let(kind, f"arith.{name} {value} : {value.type} to {kind}", lambda block, mask: meaning(block[value]))


def convert(scope, value, kind):
    if value.type.length != kind.length and value.type.length:
        return convert(scope, _one_of(scope, value), kind)
    value = _convert_elements(scope, value, kind.element)
    if value.type == kind:
        return value
    parts = [value, *(_convert_elements(scope, scalar(scope), kind.element) for _ in range(kind.length - 1))]
    text = f"vector.from_elements {', '.join(map(str, parts))} : {kind}"
    return scope.let(kind, text, lambda block, mask: np.hstack([block[part] for part in parts]))


def _one_of(scope, vector):
    position, element = scope.random.randrange(vector.type.length), Type(vector.type.element)
    text = f"vector.extract {vector}[{position}] : {element} from {vector.type}"
    return scope.let(element, text, lambda block, mask: block[vector][:, position : position + 1])


def _convert_elements(scope, value, element):
    old, new = value.type, value.type.of(element)
    if old == new:
        return value
    if old.is_float:
        scaled = binary(scope, "mulf", value, 64)
        return _convert_elements(scope, cast(scope, "fptosi", scaled, "i32", lambda x: x.astype(np.int64)), element)
    if new.is_float:
        small = _convert_elements(scope, value, "i8")
        return cast(scope, "sitofp", small, element, I8.signed)
    if new.bits < old.bits:
        return cast(scope, "trunci", value, element, lambda x: x)
    if scope.random.random() < 0.5:
        return cast(scope, "extui", value, element, lambda x: x)
    return cast(scope, "extsi", value, element, old.signed)


def scalar(scope):
    return scope.random.choice([value for value in scope.values if not value.type.length])


def pick(scope, kind=None):
    """Mostly a recent value."""
    value = scope.random.choice(scope.values[-6:] if scope.random.random() < 0.6 else scope.values)
    return convert(scope, value, kind) if kind else value


def condition(scope, value):
    """True for some share of the values."""
    remainder = below(scope, value, limit := scope.random.choice([2, 3, 5, 17]))
    bound = constant(scope, I32, scope.random.randrange(1, limit))
    text = f"arith.cmpi ult, {remainder}, {bound} : i32"
    return scope.let(I1, text, lambda block, mask: block[remainder] < block[bound])


def compute(scope):
    kind = any_type(scope)
    name = scope.random.choice(list(FLOAT_OPS if kind.is_float else INTEGER_OPS))
    result = binary(scope, name, pick(scope, kind), pick(scope, kind))
    if kind.is_float:
        result = binary(scope, "maxnumf", binary(scope, "minnumf", result, LARGEST_FLOAT), -LARGEST_FLOAT)
    return result


def observe(scope, value):
    """Mixes each element of a value into the thread's own output."""
    bits = _convert_elements(scope, value, "i64")
    if (vector := bits).type.length:
        text = f"vector.reduction <add>, {vector} : {vector.type} into i64"
        bits = scope.let(I64, text, lambda block, mask: block[vector].sum(axis=1, keepdims=True))
    old = scope.let(I64, "memref.load %seen[%g] : memref<512xi64>", lambda block, mask: block.seen[:, None].copy())
    mixed = binary(scope, "addi", binary(scope, "muli", old, 1000003), bits)

    def store(block, mask):
        block.seen[mask] = block[mixed][mask, 0]

    scope.do(f"memref.store {mixed}, %seen[%g] : memref<512xi64>", store)
