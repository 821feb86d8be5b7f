"""Works out which buffers the bare addresses in a launch from host code belong to."""

from collections.abc import Sequence

from rocdl_build.errors import Diagnostic, KernelFault
from rocdl_build.protocol import Runnable
from rocdl_build.runtime import program
from rocdl_build.runtime.arguments import Convention, row_major
from rocdl_build.runtime.device import Argument, Buffer, Launch, Pointer
from rocdl_build.runtime.signature import RawPointer, Shaped, UnsupportedType, parse_kind


def loads_pointers(function: program.Function) -> bool:
    loads = (op for block in function.blocks for op in block.ops if op.name in ("llvm.load", "llvm.inttoptr"))
    return any("ptr" in function.types[op.results[0]] for op in loads)


def with_buffers(
    runnable: Runnable, launch: Launch, function: program.Function, raw: Sequence[bytes], known: Sequence[Buffer]
) -> tuple[list[Argument], list[Buffer]]:
    """The arguments, and those of their buffers that are neither allocated on the device nor registered."""
    convention = Convention.of_kernels(runnable.record.options)
    arguments: list[Argument] = []
    unregistered = []
    for position, text in enumerate(runnable.record.modules[launch.module].signatures[launch.function]):
        try:
            kind = parse_kind(text, convention.index_bits, convention.packs_sub_byte)
        except UnsupportedType as error:
            if text.startswith("memref"):
                message = f"the simulator cannot follow argument {position} of '{launch.function}': {error}"
                raise KernelFault(Diagnostic("error", message, runnable.source)) from None
            kind = None
        rest = raw[len(arguments) :]
        if not isinstance(kind, Shaped | RawPointer):
            arguments.append(rest[0])
            continue
        has_descriptor = isinstance(kind, Shaped) and not convention.is_bare
        count = 3 + 2 * len(kind.shape) if isinstance(kind, Shaped) and has_descriptor else 1
        numbers = [int.from_bytes(field, "little", signed=True) for field in rest[:count]]
        pointers = numbers[:2] if has_descriptor else numbers
        span = _span(kind, numbers) if isinstance(kind, Shaped) else range(numbers[0], numbers[0])
        # The whole allocation, since a kernel may step outside of a view on purpose.
        holder = next((each for each in known if each.address <= span.start < each.address + each.size), None)
        if holder and span.stop > holder.address + holder.size:
            holder = None
        name = f"argument {position}"
        buffer = Buffer(name, holder.address, holder.size) if holder else Buffer(name, span.start, len(span))
        if holder is None:
            unregistered.append(buffer)
        arguments += [*(Pointer(buffer, address) for address in pointers), *rest[len(pointers) : count]]
    return arguments, unregistered


def _span(kind: Shaped, numbers: Sequence[int]) -> range:
    """The addresses that a memref covers, from its descriptor's fields or from its bare pointer."""
    rank, bits = len(kind.shape), kind.element_bits
    if len(numbers) == 1:
        shape = [extent or 0 for extent in kind.shape]
        dense = row_major(shape)
        numbers = [0, numbers[0], kind.offset or 0, *shape, *(stride or 0 for stride in kind.strides or dense)]
    _, aligned, offset, *fields = numbers
    first = aligned * 8 + offset * bits
    if 0 in fields[:rank]:
        return range(first // 8, first // 8)
    reaches = [(extent - 1) * stride * bits for extent, stride in zip(fields[:rank], fields[rank:], strict=True)]
    lowest, highest = (first + sum(pick(reach, 0) for reach in reaches) for pick in (min, max))
    return range(lowest // 8, (highest + bits + 7) // 8)
