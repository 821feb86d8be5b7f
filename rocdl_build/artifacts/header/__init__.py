"""A C header for each gpu module: its bundle, and each kernel's argument struct, figures and launch function."""

from collections.abc import Iterator, Mapping, Sequence
from importlib import resources

from rocdl_build.artifacts.header.arguments import argument_struct, c_string
from rocdl_build.artifacts.header.function import Function
from rocdl_build.artifacts.header.launch import launch_function
from rocdl_build.digests import digest, key_of
from rocdl_build.spec.c_names import identifier

__all__ = ["Function", "write_headers"]

_BYTES_PER_LINE = 64
# For the assembler, within a C string.
_ESCAPES = [chr(byte) if bytes([byte]).isalnum() else f"\\\\{byte:03o}" for byte in range(256)]


def write_headers(
    kernel: str, namesakes: Sequence[str], bundles: Mapping[str, bytes], functions: Mapping[str, Sequence[Function]]
) -> dict[str, bytes]:
    """All by gpu module. `namesakes` are the prefixes that other kernels' names have."""
    template = resources.files(__name__).joinpath("header.h.in").read_text(encoding="utf-8")
    module_stems: set[str] = set()
    function_stems: set[str] = set()
    headers = {}
    for module, own in functions.items():
        prefix = _prefix(kernel, module, own, namesakes)
        stem, bundle = _unique(identifier(f"{prefix}_{module}"), module_stems), bundles[module]
        stems = [_unique(identifier(f"{stem}_{function.name}"), function_stems) for function in own]
        parts = [_kernel(stems[number], stem, number, function) for number, function in enumerate(own)]
        if prefix != kernel and identifier(kernel) not in namesakes:
            parts.append(_plain_names(identifier(f"{kernel}_{module}"), stem, stems))
        values = {
            "STEM": stem,
            "IDENTITY": key_of([kernel, module, digest(bundle)])[:15],
            # By content, so that two projects' bundles of one name can be in one program.
            "SYMBOL": f"rocdl_bundle_{digest(bundle)[:32]}",
            "SIZE": str(len(bundle)),
            "BYTES": "\n".join(_assembly(bundle)),
            "KERNELS": "\n\n".join("\n".join(part) for part in parts),
        }
        pieces = template.split("@@")
        pieces[1::2] = [values[name] for name in pieces[1::2]]
        headers[module] = "".join(pieces).encode()
    return headers


def _prefix(kernel: str, module: str, functions: Sequence[Function], namesakes: Sequence[str]) -> str:
    stems = [identifier(f"{kernel}_{module}_{function.name}") for function in functions]
    could_clash = any(stem.startswith(f"{other}_") for stem in stems for other in namesakes)
    return f"{kernel}_{digest(kernel.encode())[:8]}" if could_clash else kernel


def _plain_names(plain: str, stem: str, function_stems: Sequence[str]) -> Iterator[str]:
    """Only the other kernel's header knows whether it does have these names. If so it keeps them, or takes them."""
    yield from (f"#ifndef ROCDL_BUILD_{plain}_H", f"#define {plain}_bundle {stem}_bundle", "#endif")
    for own in function_stems:
        name = plain + own.removeprefix(stem)
        yield from (
            f"#ifndef {name}_name",
            f"#define {name}_name {own}_name",
            f"#define {name}_args {own}_args",
            "#endif",
        )


def _unique(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _assembly(data: bytes) -> Iterator[str]:
    for start in range(0, len(data), _BYTES_PER_LINE):
        line = data[start : start + _BYTES_PER_LINE]
        if any(line):
            yield '  ".ascii \\"' + "".join(map(_ESCAPES.__getitem__, line)) + '\\"\\n"'
        else:
            yield f'  ".zero {len(line)}\\n"'


def _kernel(stem: str, module_stem: str, number: int, function: Function) -> Iterator[str]:
    yield from (f"#undef {stem}_name", f"#undef {stem}_args")  # see _plain_names
    yield f"#define {stem}_name {c_string(function.name)}"
    yield from _figures(stem, function)
    yield from argument_struct(stem, function)
    yield from launch_function(stem, module_stem, number, function)


def _figures(stem: str, function: Function) -> Iterator[str]:
    infos = function.infos
    yield f"#define {stem}_lds {max(info.lds for info in infos.values())}"
    yield f"#define {stem}_max_block_size {min(info.max_block_size for info in infos.values())}"
    sizes = {f"_{identifier(target)}": info.block_size for target, info in infos.items()}
    if len(set(sizes.values())) == 1:
        sizes = {"": function.info.block_size}
    for suffix, block in sizes.items():
        yield from (
            f"#define {stem}_block_{axis}{suffix} {size}" for axis, size in zip("xyz", block or (), strict=False)
        )
