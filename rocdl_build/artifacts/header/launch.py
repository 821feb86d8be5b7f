"""The function that fills a kernel's argument struct from plain pointers and sizes, and launches it."""

from collections.abc import Iterator, Sequence

from rocdl_build.artifacts.header.arguments import POINTER, Field, c_string, declaration, fields_of
from rocdl_build.artifacts.header.function import Function
from rocdl_build.artifacts.header.values import Lanes, lanes_of, scalar_type
from rocdl_build.artifacts.manifest import SourceArgument
from rocdl_build.artifacts.shaped_type import ShapedType, Sizes, parse_shaped
from rocdl_build.spec import shipped
from rocdl_build.spec.c_names import identifier
from rocdl_build.spec.chips import chip_table

_GEOMETRY = ("grid_x", "grid_y", "grid_z", "block_x", "block_y", "block_z", "dynamic_lds")
_INDEX = "int64_t"
_REFUSE = "return rocdl_cast(rocdl_status, rocdl_invalid_value)"
_UNRANKED = ("rank", "descriptor")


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
    blocks, targets = {info.block_size for info in function.infos.values()}, "0"
    if len(blocks) > 1:
        targets = "rocdl_targets"
        yield from (f"  static const {call.helpers}_target {targets}[] = {{", *_targets(function), "  };")
    elif block := blocks.pop():
        wrong = "block_x != {} || block_y != {} || block_z != {}".format(*block)
        yield f"  if ({wrong}) return rocdl_cast(rocdl_status, rocdl_invalid_configuration);"
    yield from (f"  if ({condition}) {_REFUSE};" for condition in call.refusals)
    yield "  __builtin_memset(&rocdl_packed, 0, sizeof rocdl_packed);"
    yield from (f"  {statement};" for statement in call.statements)
    yield f"  return rocdl_cast(rocdl_status, {call.helpers}_start("
    yield f"      {number}, {stem}_name, {targets}, rocdl_geometry, stream, &rocdl_packed, {size}));"
    yield "}"
    yield from (f'#pragma pop_macro("{name}")' for name in call.names)


def helper_prefix(module_stem: str) -> str:
    """Of the names in launcher.h.in."""
    return f"rocdl_{module_stem}"


def _targets(function: Function) -> Iterator[str]:
    """Each chip with the block that it requires. The closer a target fits, the earlier it comes."""
    rows = []
    for target, info in function.infos.items():
        name, *switches = target.split(":")
        members = [chip.name for chip in chip_table().values() if chip.generic == name and chip.name != name]
        texts = ", ".join(map(c_string, [*switches, "", ""][:2]))
        block = ", ".join(map(str, info.block_size or (0, 0, 0)))
        for chip in members or [name]:
            rows.append((bool(members), -len(switches), f'    {{"{chip}", {{{texts}}}, {{{block}}}}},'))
    yield from (row for *_, row in sorted(rows))
    yield "    {0, {0, 0}, {0, 0, 0}},"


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
    if kind.startswith("memref<*"):
        return len(_UNRANKED)
    return 3 + 2 * len(shaped.shape) if (shaped := parse_shaped(kind)) else 1


class _Call:
    def __init__(self, module_stem: str) -> None:
        self.helpers = helper_prefix(module_stem)
        self._own_prefixes = ("rocdl_", f"{module_stem}_")
        self.names = [*_GEOMETRY, "stream"]
        self._taken = {*self.names, *shipped.table("data/c")["keywords"]}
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
            parts = _UNRANKED if len(fields) == len(_UNRANKED) else [field.name for field in fields]
            for part, field in zip(parts, fields, strict=True):
                self.parameters.append(self._value(self._name(f"{name}_{part}"), "", field))
        else:
            self.parameters.append(self._value(name, argument[0].type, fields[0]))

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
        if lanes := lanes_of(kind, field.slot.size):
            return self._vector(name, lanes, field)
        if kind.startswith("!llvm.ptr") and field.slot.is_value:
            field = field._replace(c_type="uint8_t", length=field.slot.size)
        elif field.length == 1 or scalar_type(kind):
            c_type = scalar_type(kind) or field.c_type
            if (c_type, 1) == (field.c_type, field.length):
                self._set(field, name)
            else:
                self.statements.append(f"__builtin_memcpy(&rocdl_packed.{field.name}, &{name}, {field.slot.size})")
            return declaration(c_type, name)
        self.statements.append(f"__builtin_memcpy(&rocdl_packed.{field.name}, {name}, {field.slot.size})")
        return f"const {field.c_type} {name}[{field.length}]"

    def _vector(self, name: str, lanes: Lanes, field: Field) -> str:
        """The caller's array has neither the padding of the rows nor lanes that share a byte."""
        lane, vector = f"{name}[rocdl_lane]", f"&rocdl_packed.{field.name}"
        first = f"rocdl_lane / {lanes.per_row} * {lanes.row_size * 8} + rocdl_lane % {lanes.per_row} * {lanes.bits}"
        each = f"for (int rocdl_lane = 0; rocdl_lane < {lanes.total}; rocdl_lane++)\n    "
        if lanes.element == "index" and lanes.bits < 64:
            self.statements.append(f"{each}if (rocdl_cast(int{lanes.bits}_t, {lane}) != {lane}) {_REFUSE}")
        if lanes.c_type in ("float", "double"):
            place = f"rocdl_cast(char *, rocdl_cast(void *, {vector})) + ({first}) / 8"
            self.statements.append(f"{each}__builtin_memcpy({place}, &{lane}, sizeof *{name})")
        else:
            value = f"rocdl_cast(uint64_t, {lane}{' != 0' if lanes.element == 'i1' else ''})"
            self.statements.append(f"{each}{self.helpers}_put({vector}, {first}, {lanes.bits}, {value})")
        return f"const {lanes.c_type} {name}[{lanes.total}]"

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
            self.refusals.append(f"{self._product(sizes, fields[2])} < 0")
        if kind.strides is None:
            strides = [self._product(sizes[axis + 1 :], fields[2]) for axis in range(len(sizes))]
        else:
            strides = [given(stride, f"stride{axis}") for axis, stride in enumerate(kind.strides)]
        offset = given(kind.offset, "offset")
        if kind.strides is not None and fields[2].c_type != _INDEX:
            self._require_positions(offset, sizes, strides, fields[2])
        for field, value in zip(fields[2:], [offset, *sizes, *strides], strict=True):
            self._set_index(field, value)
        return ", ".join(parameters)

    def _require_positions(self, offset: str, sizes: Sequence[str], strides: Sequence[str], index: Field) -> None:
        """The kernel works out an element's position in its narrow index."""
        axes = ", ".join(f"{size}, {stride}" for size, stride in zip(sizes, strides, strict=True))
        fits = f"{self.helpers}_fits({offset}, {len(sizes)}, rocdl_axes, {index.slot.size * 8})"
        self.statements.append(f"do {{ const int64_t rocdl_axes[] = {{{axes}}}; if (!{fits}) {_REFUSE}; }} while (0)")

    def _product(self, factors: Sequence[str], index: Field) -> str:
        """It is negative if a factor is, or if it is too large for the index."""
        product, *others = factors or ["1"]
        for factor in others:
            product = f"{self.helpers}_times({product}, {factor}, {index.slot.size * 8})"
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
