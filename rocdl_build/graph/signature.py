"""A kernel function's arguments as its callers see them, from the surveys of its stages."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rocdl_build.artifacts.manifest import SourceArgument
from rocdl_build.artifacts.shaped_type import parse_shaped
from rocdl_build.protocol import Survey
from rocdl_build.spec.dialects import foreign_dialect


class Signature(NamedTuple):
    types: tuple[str, ...]
    # See Survey.origins.
    origins: tuple[str, ...]

    def arguments(self, names: Mapping[str, str]) -> tuple[SourceArgument, ...]:
        """`names` is Parsed.names. No two arguments get the same."""
        given = [names.get(origin) for origin in self.origins] if len(self.origins) == len(self.types) else []
        unique = {position: name for position, name in enumerate(given) if name and given.count(name) == 1}
        arguments = []
        for position, kind in enumerate(self.types):
            name = unique.get(position, f"arg{position}")
            while position not in unique and name in unique.values():
                name += "_"
            shaped = parse_shaped(kind)
            arguments.append(SourceArgument(name, kind, *((shaped.element, shaped.shape) if shaped else ())))
        return tuple(arguments)


def signature_of(surveys: Sequence[Survey], module: str, kernel: str, is_iree: bool) -> Signature:
    """The last one before the kernel was lowered, unless only a foreign pipeline knows how its types are passed."""
    history = [survey for survey in surveys if kernel in survey.modules.get(module, ())]
    types = [survey.modules[module][kernel] for survey in history]
    unlowered = [each for each in types if each != types[-1]]
    chosen = unlowered[-1] if unlowered and not any(map(foreign_dialect, unlowered[-1])) else types[-1]
    origins = history[types.index(chosen)].origins.get(module, {}).get(kernel, ())
    # A binding has no type or size of its own.
    return Signature(tuple("!llvm.ptr" if is_iree and kind == "memref<1xi8>" else kind for kind in chosen), origins)
