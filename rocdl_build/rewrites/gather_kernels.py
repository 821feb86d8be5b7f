"""Makes a kernel of every function that is marked as one, wherever it stands and however it is marked."""

import itertools
import re
from collections.abc import Mapping, Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.spec import shipped
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op


class GatherKernels(Rewrite, frozen=True):
    # The name of the gpu module for the kernels that stand outside of any.
    module: str
    # Names or globs of ops that no host can run. A function that has one goes with those kernels, called or not.
    device_ops: tuple[str, ...]

    def apply(self, top: Op) -> None:
        if strays := _kernels(top):
            self._gather(strays, top)
        for module in ops.children(top, "gpu.module"):
            for kernel in _kernels(module):
                # Or a pass would drop what nothing in the source calls.
                for op in (kernel, module):
                    _remove_attributes(op, "sym_visibility")
                _make_kernel(kernel)

    def _gather(self, kernels: Sequence[Op], top: Op) -> None:
        symbols = {ops.symbol(op): op for op in ops.children(top) if "sym_name" in op.attributes}
        names = itertools.chain([self.module], (f"{self.module}_{number}" for number in itertools.count(2)))
        name = ir.StringAttr.get(next(name for name in names if name not in symbols))
        with b.before(kernels[0]):
            module = ir.Operation.create("gpu.module", attributes={"sym_name": name}, regions=1)
        b.add_block(module, 0, [])
        top.attributes["gpu.container_module"] = ir.UnitAttr.get()
        functions = [op for op in symbols.values() if op.name in ("func.func", "llvm.func")]
        helpers = [op for op in functions if ops.matching((inner.name for inner in ops.walk(op)), self.device_ops)]
        on_device = _used_from([*kernels, *helpers], symbols)
        host_code = [op for op in ops.children(top) if op != module and op not in on_device]
        on_host = _used_from(host_code, symbols)
        if called := next((kernel for kernel in kernels if kernel in on_host), None):
            message = f"host code refers to the kernel '{ops.symbol(called)}'"
            raise Refusal(called, f"{message}; move the kernel into a gpu.module, and launch it with gpu.launch_func")
        for op in ops.children(top):
            if op in on_device and op in on_host:
                _check_can_be_copied(op)
                op.clone(ip=ir.InsertionPoint(ops.body(module)))
            elif op in on_device:
                ops.adopt(module, op)


def _kernels(parent: Op) -> list[Op]:
    return [op for op in ops.children(parent) if ops.is_kernel(op) and ops.has_body(op)]


def _used_from(roots: Sequence[Op], symbols: Mapping[str, Op]) -> set[Op]:
    """With the roots. What a gpu module names is its own."""
    found, waiting = set(roots), [op for op in roots if op.name != "gpu.module"]
    while waiting:
        used = {symbols[name] for op in ops.walk(waiting.pop()) for name in _references(op) if name in symbols}
        waiting += [op for op in used - found if op.name != "gpu.module"]
        found |= used
    return found


def _references(op: Op) -> list[str]:
    """The outermost name of each."""
    attributes = ops.attributes(op).values()
    flat = [item.value for item in attributes if isinstance(item, ir.FlatSymbolRefAttr)]
    return flat + [item.value[0] for item in attributes if isinstance(item, ir.SymbolRefAttr)]


def _check_can_be_copied(op: Op) -> None:
    if op.name in ("llvm.mlir.global", "memref.global") and "constant" not in op.attributes:
        message = f"a kernel and the host both use the variable '{ops.symbol(op)}', and each would get its own"
        raise Refusal(op, f"{message}; pass it to the kernel as an argument")


def _remove_attributes(op: Op, *names: str) -> None:
    for name in names:
        if name in op.attributes:
            del op.attributes[name]


def _make_kernel(function: Op) -> None:
    marks = shipped.mlir_facts()["kernel-marks"]
    if function.name == "func.func":
        function = _as_gpu_func(function)
    if function.name == "gpu.func":
        _remove_attributes(function, *marks)
        function.attributes["kernel"] = ir.UnitAttr.get()
        return
    if re.search("internal|private|linkonce", str(function.attributes["linkage"])):
        function.attributes["linkage"] = ir.Attribute.parse("#llvm.linkage<external>")
    if "amdgpu_kernel" not in str(function.attributes["CConv"]):
        function.attributes["CConv"] = ir.Attribute.parse("#llvm.cconv<ccc>")
        _remove_attributes(function, *(mark for mark in marks if not mark.startswith(("gpu.", "rocdl."))))
        function.attributes["rocdl.kernel"] = ir.UnitAttr.get()


def _as_gpu_func(function: Op) -> Op:
    if ops.attribute(function, "function_type").results:
        raise Refusal(function, f"kernel '{ops.symbol(function)}' returns a value; have it store to an argument")
    attributes = ops.attributes(function)
    for name in ("known_block_size", "known_grid_size", "known_cluster_size"):
        if f"gpu.{name}" in attributes:
            attributes[name] = attributes.pop(f"gpu.{name}")
    with b.before(function):
        kernel = ir.Operation.create("gpu.func", attributes=attributes, regions=1)
    for block in list(ops.regions(function)[0].blocks):
        block.append_to(ops.regions(kernel)[0])
    function.erase()
    for op in ops.children(kernel, "func.return"):
        with b.before(op):
            b.create("gpu.return")
        op.erase()
    return kernel
