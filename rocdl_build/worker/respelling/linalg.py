"""linalg.elemwise_unary and elemwise_binary, as the linalg.generic that they stood for."""

import re
from collections.abc import Sequence

from rocdl_build.mlir_text import split_list
from rocdl_build.spec import shipped
from rocdl_build.worker.respelling.found import Found, NotApplicable, Shaped, dictionary


def elementwise(found: Found) -> str:
    """Each input is cast to the output's element type, and one without axes is broadcast."""
    attributes = found.attributes("attributes") | found.attributes("trailing")
    function = _case(found, attributes.pop("fun", found.rule["default"]))
    is_signed = _case(found, attributes.pop("cast", "cast_signed")) == "cast_signed"
    kinds = [found.source.shaped(kind) for name in ("ins", "outs") for kind in _types(found.code(name))]
    *inputs, output = (kind.element for kind in kinds)
    lines, values = [], []
    for position, element in enumerate(inputs):
        value = f"%in.{position}"
        if element != output:
            lines.append(f"%cast.{position} = {_cast(element, output, is_signed)} {value} : {element} to {output}")
            value = f"%cast.{position}"
        values.append(value)
    forms = shipped.table("data/older-syntax")["elementwise"].get(function, {})
    if _class(output) not in forms or len(values) != found.rule["inputs"]:
        raise NotApplicable
    lines += [forms[_class(output)].format(*values, type=output), f"linalg.yield %result.0 : {output}"]
    arguments = ", ".join(f"%in.{position}: {kind.element}" for position, kind in enumerate(kinds))
    loops = _loops(kinds, '"parallel"')
    others = f" attrs = {dictionary(attributes)}" if attributes else ""
    operands = f"ins{found.text('ins')} outs{found.text('outs')}"
    return f"linalg.generic {dictionary(loops)} {operands}{others} {{ ^bb0({arguments}): {' '.join(lines)} }}"


def generic_elementwise(found: Found) -> str:
    """The generic form has its body already."""
    kinds = [found.source.shaped(kind) for kind in split_list(found.code("types")[1:-1])]
    kept = {name: value for name, value in found.attributes("attributes").items() if name not in ("fun", "cast")}
    properties = dictionary(_loops(kinds, "#linalg.iterator_type<parallel>") | kept)
    return found.filled(found.rule["today"], properties=properties)


def _types(operands: str) -> list[str]:
    return split_list(operands[1:-1].partition(":")[2])


def _case(found: Found, attribute: str) -> str:
    return found.source.resolved(attribute).rstrip("> ").rpartition("<")[2].strip()


def _loops(kinds: Sequence[Shaped], parallel: str) -> dict[str, str]:
    if not kinds:
        raise NotApplicable
    rank = len(kinds[-1].sizes)
    axes = ", ".join(f"d{axis}" for axis in range(rank))
    maps = [f"affine_map<({axes}) -> ({axes if kind.sizes else ''})>" for kind in kinds]
    return {"indexing_maps": f"[{', '.join(maps)}]", "iterator_types": f"[{', '.join([parallel] * rank)}]"}


def _class(element: str) -> str:
    if element == "i1":
        return "bool"
    if element.startswith("complex"):
        return "complex"
    return "integer" if element.startswith("i") else "float"


def _width(element: str) -> int:
    if not (found := re.match(r"(?:i|f|bf)(\d+)", element)):
        raise NotApplicable
    return int(found[1])


def _cast(source: str, target: str, is_signed: bool) -> str:
    sign = "si" if is_signed else "ui"
    from_float, to_float = _class(source) == "float", _class(target) == "float"
    if source == "index" and not to_float:
        return "arith.index_cast"
    widens = _width(target) > _width(source)
    if from_float and to_float:
        return "arith.extf" if widens else "arith.truncf"
    if from_float:
        return f"arith.fpto{sign}"
    if to_float:
        return f"arith.{sign}tofp"
    return f"arith.ext{sign}" if widens else "arith.trunci"
