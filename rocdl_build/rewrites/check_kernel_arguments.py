"""Refuses an argument that means nothing on the device."""

import fnmatch
from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _flow as flow
from rocdl_build.rewrites._launch import ARGUMENTS, Launch, launches, memory_space
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Type

_UNRANKED = "an unranked memref points to a descriptor on the host's stack; memref.cast it to a ranked one on the host"


class CheckKernelArguments(Rewrite, frozen=True):
    keeps_ops = True

    # The memory spaces in which nothing outlives a launch.
    on_chip: tuple[str, ...]
    # Globs of the types that point into the host's own state.
    host_types: tuple[str, ...]
    bare_pointers: bool
    # Attributes that change how an argument is passed, and that the lowering of a gpu.func drops.
    dropped_attributes: tuple[str, ...] = ()

    def triggers(self) -> Sequence[str]:
        return ("gpu.launch_func", "gpu.func")

    def apply(self, top: Op) -> None:
        for launch in launches(top):
            for number, value in launch.used_arguments(top):
                if cause := self._objection(value.type):
                    raise Refusal(
                        launch.op, f"the launch cannot pass {value.type} as argument {number} of its kernel: {cause}"
                    )
            kernel = launch.kernel(top)
            if kernel is not None and kernel.name == "llvm.func":
                self._check_signature(launch, kernel)
        for module in ops.children(top, "gpu.module"):
            for kernel in filter(ops.is_kernel, ops.children(module, "gpu.func")):
                for number, argument in enumerate(ops.body(kernel).arguments):
                    if isinstance(argument.type, ir.UnrankedMemRefType) and flow.users(argument):
                        raise Refusal(kernel, f"a kernel cannot take {argument.type} as argument {number}: {_UNRANKED}")
                self._check_attributes(kernel)

    def _check_attributes(self, kernel: Op) -> None:
        given = ir.ArrayAttr(kernel.attributes["arg_attrs"]) if "arg_attrs" in kernel.attributes else ()
        for number, attributes in enumerate(given):
            for name in self.dropped_attributes:
                if name in ir.DictAttr(attributes):
                    way_out = "pass the value itself, or write the kernel as an llvm.func"
                    raise Refusal(kernel, f"MLIR drops the `{name}` of argument {number} from a gpu.func; {way_out}")

    def _check_signature(self, launch: Launch, kernel: Op) -> None:
        """MLIR compares a launch only with a gpu.func."""
        passed = [kind for value in launch.operands(ARGUMENTS) for kind in self._passed_as(value.type)]
        taken = [argument.type for block in list(ops.regions(kernel)[0])[:1] for argument in block.arguments]
        widths = [{b.bit_width(kind, default=0) for kind in pair} - {0} for pair in zip(passed, taken, strict=False)]
        if len(passed) != len(taken) or any(len(pair) > 1 for pair in widths):
            message = f"the launch passes ({_listed(passed)}), and '{ops.symbol(kernel)}' takes ({_listed(taken)})"
            hint = "a memref is one pointer only with kernel-bare-ptr-calling-convention"
            raise Refusal(launch.op, f"{message}; make them agree ({hint})")

    def _passed_as(self, kind: Type) -> list[Type]:
        if not isinstance(kind, ir.MemRefType):
            return [kind]
        pointer = ir.Type.parse("!llvm.ptr")
        return [pointer] if self.bare_pointers else [pointer, pointer, *[b.index()] * (1 + 2 * kind.rank)]

    def _objection(self, kind: Type) -> str:
        if memory_space(kind) in self.on_chip:
            return (
                "workgroup and private memory exist only while a kernel runs, so the host cannot provide it; "
                "allocate it in the kernel, and use global memory for what the host or another launch needs"
            )
        if isinstance(kind, ir.UnrankedMemRefType):
            return _UNRANKED
        if isinstance(kind, ir.FunctionType):
            return "it is the address of host code; call the function by its name"
        if isinstance(kind, ir.MemRefType):
            return self._objection(kind.element_type)
        if any(fnmatch.fnmatchcase(str(kind), pattern) for pattern in self.host_types):
            return "it is a handle of the host's runtime; wait for it on the host"
        return ""


def _listed(kinds: Sequence[Type]) -> str:
    return ", ".join(map(str, kinds))
