"""The function that fills a kernel's argument struct from plain pointers and sizes, and launches it."""

import re
from collections.abc import Iterator, Sequence

from rocdl_build.artifacts.header.arguments import POINTER, Field, declaration, fields_of
from rocdl_build.artifacts.header.function import Function
from rocdl_build.artifacts.manifest import SourceArgument
from rocdl_build.artifacts.shaped_type import ShapedType, Sizes, parse_shaped
from rocdl_build.spec import shipped
from rocdl_build.spec.c_names import identifier

_GEOMETRY = ("grid_x", "grid_y", "grid_z", "block_x", "block_y", "block_z", "dynamic_lds")
_INDEX = "int64_t"


def launch_function(stem: str, module_stem: str, number: int, function: Function) -> Iterator[str]:
    """`number` is the function's place in its gpu module."""
    fields, call = fields_of(function), _Call(module_stem)
    for argument, own in _paired(function, fields):
        call.add(argument, own)
    size = max((field.slot.offset + field.slot.size for field in fields), default=0)
    # A program's macro, such as N, must not reach a parameter of that name.
    for name in call.names:
        yield from (f'#pragma push_macro("{name}")', f"#undef {name}")
    yield f"static inline rocdl_status {stem}_launch("
    geometry = ", ".join(f"unsigned {name}" for name in _GEOMETRY)
    yield ",\n".join(f"    {line}" for line in (f"{geometry}, rocdl_stream stream", *call.parameters)) + ") {"
    yield f"  {stem}_args rocdl_packed;"
    yield f"  const unsigned rocdl_geometry[] = {{{', '.join(_GEOMETRY)}}};"
    if all(blocks := [info.block_size for info in function.infos.values()]):
        wrong = ["(block_x != {} || block_y != {} || block_z != {})".format(*block) for block in blocks if block]
        yield f"  if ({' && '.join(dict.fromkeys(wrong))}) return rocdl_status_of(rocdl_invalid_configuration);"
    yield from (f"  if ({condition}) return rocdl_status_of(rocdl_invalid_value);" for condition in call.refusals)
    yield "  __builtin_memset(&rocdl_packed, 0, sizeof rocdl_packed);"
    yield from (f"  {statement};" for statement in call.statements)
    yield f"  return rocdl_status_of(rocdl_start(&{module_stem}_loaded, {module_stem}_bundle, {number}, {stem}_name,"
    yield f"                                     rocdl_geometry, stream, &rocdl_packed, {size}));"
    yield "}"
    yield from (f'#pragma pop_macro("{name}")' for name in call.names)


def _paired(function: Function, fields: Sequence[Field]) -> list[tuple[list[SourceArgument], Sequence[Field]]]:
    """Each argument, as each target has it, with its fields. If they cannot be matched, each field is one."""
    if len({tuple(_descriptor_size(each.type) for each in arguments) for arguments in function.arguments}) == 1:
        arguments = [list(each) for each in zip(*function.arguments, strict=True)]
        counts = [1 if len(arguments) == len(fields) else _descriptor_size(each[0].type) for each in arguments]
        if sum(counts) == len(fields):
            rest = iter(fields)
            return [(each, [next(rest) for _ in range(count)]) for each, count in zip(arguments, counts, strict=True)]
    return [([SourceArgument(field.name, "")], [field]) for field in fields]


def _descriptor_size(kind: str) -> int:
    return 3 + 2 * len(shaped.shape) if (shaped := parse_shaped(kind)) else 1


class _Call:
    def __init__(self, module_stem: str) -> None:
        self._own_prefixes = ("rocdl_", f"{module_stem}_")
        self._taken = {*_GEOMETRY, "stream", *shipped.table("data/c")["keywords"]}
        self.names: list[str] = []
        # One line for each argument.
        self.parameters: list[str] = []
        self.refusals: list[str] = []
        self.statements: list[str] = []

    def add(self, argument: Sequence[SourceArgument], fields: Sequence[Field]) -> None:
        """`argument` is as each target has it."""
        name, kinds = self._name(argument[0].name), {each.type for each in argument}
        shaped = [each for kind in sorted(kinds) if (each := parse_shaped(kind))]
        if shaped and fields[0].c_type == POINTER:
            self.parameters.append(self._memref(name, _common(shaped), fields))
        elif len(fields) > 1:
            self.parameters += [self._value(self._name(f"{name}_{field.name}"), "", field) for field in fields]
        else:
            self.parameters.append(self._value(name, kinds.pop() if len(kinds) == 1 else "", fields[0]))

    def _name(self, wanted: str) -> str:
        name = identifier(wanted)
        if name.startswith(self._own_prefixes):
            name = name.swapcase()
        while name in self._taken or name.endswith("_t"):
            name += "_"
        self._taken.add(name)
        self.names.append(name)
        return name

    def _set(self, field: Field, value: str) -> None:
        self.statements.append(f"rocdl_packed.{field.name} = {value}")

    def _set_index(self, field: Field, value: str) -> None:
        self._set(field, value if field.c_type == _INDEX else f"rocdl_cast({field.c_type}, {value})")

    def _require_index(self, name: str, field: Field) -> None:
        if field.c_type != _INDEX:
            self.refusals.append(f"rocdl_cast({field.c_type}, {name}) != {name}")

    def _value(self, name: str, kind: str, field: Field) -> str:
        if kind == "index" and field.length == 1:
            self._require_index(name, field)
            self._set_index(field, name)
            return declaration(_INDEX, name)
        if kind == "i1":
            self._set(field, f"{name} != 0")
            return declaration("int", name)
        is_integer = re.fullmatch(r"[su]?i\d+|f[468]E\w+", kind) and field.slot.size in (1, 2, 4, 8)
        if field.length == 1 or is_integer:
            c_type = f"{'u' if kind[0] in 'uf' else ''}int{field.slot.size * 8}_t" if is_integer else field.c_type
            if (c_type, 1) == (field.c_type, field.length):
                self._set(field, name)
            else:
                self.statements.append(f"__builtin_memcpy(&rocdl_packed.{field.name}, &{name}, {field.slot.size})")
            return declaration(c_type, name)
        # A vector's field is rounded up to a power of two, and the caller's array need not be.
        lanes = re.fullmatch(r"vector<(\d+)x(?:i8|b?[if](?:16|32|64))>", kind)
        length = min(int(lanes[1]), field.length) if lanes else field.length
        self.statements.append(f"__builtin_memcpy(rocdl_packed.{field.name}, {name}, {length} * sizeof *{name})")
        return declaration(f"const {field.c_type}", name, length)

    def _memref(self, name: str, kind: ShapedType, fields: Sequence[Field]) -> str:
        parameters = [declaration(f"{shipped.table('data/c')['elements'].get(kind.element, 'void')} *", name)]
        for field in fields[:2]:
            self._set(field, name)
        if len(fields) == 1:
            return parameters[0]

        def given(fixed: int | None, part: str) -> str:
            if fixed is not None:
                return str(fixed)
            parameter = self._name(f"{name}_{part}")
            parameters.append(declaration(_INDEX, parameter))
            self._require_index(parameter, fields[2])
            return parameter

        sizes = [given(size, f"size{axis}") for axis, size in enumerate(kind.shape)]
        if None in kind.shape:
            self.refusals.append(f"{_product(sizes, fields[2])} < 0")
        if kind.strides is None:
            strides = [_product(sizes[axis + 1 :], fields[2]) for axis in range(len(sizes))]
        else:
            strides = [given(stride, f"stride{axis}") for axis, stride in enumerate(kind.strides)]
        for field, value in zip(fields[2:], [given(kind.offset, "offset"), *sizes, *strides], strict=True):
            self._set_index(field, value)
        return ", ".join(parameters)


def _product(factors: Sequence[str], index: Field) -> str:
    """It is negative if a factor is, or if it is too large for the index."""
    product, *others = factors or ["1"]
    for factor in others:
        product = f"rocdl_times({product}, {factor}, {index.slot.size * 8})"
    return product


def _common(kinds: Sequence[ShapedType]) -> ShapedType:
    """One type for a memref that a template can make differ between targets. What differs is then a parameter."""

    def shared(each: Sequence[Sizes]) -> Sizes:
        return tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*each, strict=True))

    first = kinds[0]
    unknown = (None,) * len(first.shape)
    strides = [unknown if kind.has_affine_layout else kind.strides for kind in kinds]
    return first._replace(
        shape=shared([kind.shape for kind in kinds]),
        element=first.element if all(kind.element == first.element for kind in kinds) else "",
        strides=shared([each or unknown for each in strides]) if any(strides) else None,
        offset=shared([(None if kind.has_affine_layout else kind.offset,) for kind in kinds])[0],
    )
