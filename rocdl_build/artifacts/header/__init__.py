"""A C header for each gpu module: its bundle, and each kernel's argument struct, figures and launch function."""

from collections.abc import Container, Iterator, Mapping, Sequence
from importlib import resources

from rocdl_build.artifacts.header.arguments import argument_struct, c_string
from rocdl_build.artifacts.header.differences import differences
from rocdl_build.artifacts.header.function import Function, Storage
from rocdl_build.artifacts.header.launch import helper_prefix, launch_function
from rocdl_build.digests import digest, key_of
from rocdl_build.spec.c_names import identifier

__all__ = ["Function", "Storage", "differences", "write_headers"]

_BYTES_PER_LINE = 64
# For the assembler, within a C string.
_ESCAPES = [chr(byte) if bytes([byte]).isalnum() else f"\\\\{byte:03o}" for byte in range(256)]


def write_headers(
    kernel: str, namesakes: Sequence[str], bundles: Mapping[str, bytes], functions: Mapping[str, Sequence[Function]]
) -> dict[str, bytes]:
    """All by gpu module. `namesakes` are the prefixes that other kernels' names have."""
    module_stems: set[str] = set()
    function_stems: set[str] = set()
    plain_stems = {module: _plain_stems(identifier(f"{kernel}_{module}"), own) for module, own in functions.items()}
    reserved = {name for names in plain_stems.values() for name in names}
    headers = {}
    for module, own in functions.items():
        prefix, bundle = _prefix(kernel, module, own, namesakes), bundles[module]
        plain, *plain_functions = plain_stems[module]
        stem = _unique(identifier(f"{prefix}_{module}"), module_stems, reserved)
        stems = [_unique(stem + name.removeprefix(plain), function_stems, reserved) for name in plain_functions]
        structs = [*map(_struct, stems, own), _plain_names(plain_stems[module], [stem, *stems])]
        launches = [
            (*_figures(stems[number], function), *launch_function(stems[number], stem, number, function))
            for number, function in enumerate(own)
        ]
        identity = key_of([kernel, module, digest(bundle)])
        values = {
            "STEM": stem,
            "OWN": helper_prefix(stem),
            "IDENTITY": identity[:15],
            # Two kernels of the same bytes are loaded apart, since each has its own globals.
            "LOADED": f"rocdl_loaded_{identity[:32]}",
            # By content, so that two projects' bundles of one name can be in one program.
            "SYMBOL": f"rocdl_bundle_{digest(bundle)[:32]}",
            "SIZE": str(len(bundle)),
            "BYTES": "\n".join(_assembly(bundle)),
            "STRUCTS": "\n\n".join(map("\n".join, structs)).rstrip(),
            "LAUNCHES": "\n\n".join(map("\n".join, launches)),
        }
        headers[module] = _filled("header.h.in", values | {"LAUNCHER": _filled("launcher.h.in", values)}).encode()
    return headers


def _filled(template: str, values: Mapping[str, str]) -> str:
    pieces = resources.files(__name__).joinpath(template).read_text(encoding="utf-8").split("@@")
    pieces[1::2] = [values[name] for name in pieces[1::2]]
    return "".join(pieces)


def _plain_stems(stem: str, functions: Sequence[Function]) -> list[str]:
    """The module's and then its functions', as they are when no other header is in the way."""
    taken: set[str] = set()
    return [stem, *(_unique(identifier(f"{stem}_{function.name}"), taken) for function in functions)]


def _prefix(kernel: str, module: str, functions: Sequence[Function], namesakes: Sequence[str]) -> str:
    stems = [identifier(f"{kernel}_{module}_{function.name}") for function in functions]
    could_clash = any(stem.startswith(f"{other}_") for stem in stems for other in namesakes)
    return f"{kernel}_{digest(kernel.encode())[:8]}" if could_clash else kernel


def _plain_names(plain: Sequence[str], own: Sequence[str]) -> Iterator[str]:
    """Only the other header knows whether it does have these names. If so it keeps them, or takes them."""
    if plain[0] != own[0]:
        yield f"#if !defined(ROCDL_BUILD_{plain[0]}_H) && !defined({plain[0]}_bundle)"
        yield from (f"#define {plain[0]}_bundle {own[0]}_bundle", "#endif")
    for name, stem in zip(plain[1:], own[1:], strict=True):
        if name != stem:
            yield f"#ifndef {name}_name"
            yield from (f"#define {name}_name {stem}_name", f"#define {name}_args {stem}_args", "#endif")


def _unique(wanted: str, taken: set[str], reserved: Container[str] = ()) -> str:
    """Only one that wants a reserved name gets it."""
    name = wanted
    while name in taken or (name != wanted and name in reserved):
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


def _struct(stem: str, function: Function) -> Iterator[str]:
    yield from (f"#undef {stem}_name", f"#undef {stem}_args")  # see _plain_names
    yield f"#define {stem}_name {c_string(function.name)}"
    yield from (f"/* {difference.text.replace('*/', '* /')} */" for difference in differences(function))
    yield from argument_struct(stem, function)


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
