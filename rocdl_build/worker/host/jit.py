"""Compiles the host module for this process, and links it to the functions that we supply."""

import ctypes
import itertools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from rocdl_build.errors import unknown
from rocdl_build.protocol import Runnable
from rocdl_build.worker import bindings, ops
from rocdl_build.worker.back_end import gpu
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.host import lines
from rocdl_build.worker.host.native import POINTER, Supplied
from rocdl_build.worker.host.reporting import Fault, Reporter
from rocdl_build.worker.ops import Op

# What a failed cf.assert calls with its message, in place of `puts`.
ASSERTION_FAILED = "rocdl_build_assertion_failed"
_C_INTERFACE = "_mlir_ciface_"


class Program:
    def __init__(self, runnable: Runnable) -> None:
        self._runnable = runnable
        self._module = ir.Module.parse(runnable.host_ir)
        top = self._module.operation
        _name_binaries(top)
        _redirect_assertions(top)
        functions = ops.children(top, "llvm.func")
        self.defined = {ops.symbol(op): op for op in functions if ops.has_body(op)}
        self._declared = {ops.symbol(op): op for op in functions if not ops.has_body(op)}
        # The compiled code lives only as long as these.
        self._kept: list[object] = []

    def compile(
        self, name: str, supplied: Mapping[str, Supplied], reporter: Reporter
    ) -> Callable[[Sequence[int]], None]:
        """What it returns takes the address of each argument, and last that of the result."""
        libraries = _libraries()
        self._check_calls(supplied, libraries)
        engines = bindings.submodule("_mlir_libs._mlirExecutionEngine")
        try:
            # mlir-runner does not optimise either, unless it is asked to.
            engine = engines.ExecutionEngine(self._module, opt_level=0, shared_libs=libraries)
        except (RuntimeError, ir.MLIRError) as error:
            raise Fault(f"LLVM cannot compile the host code: {error}") from None
        self._kept.append(engine)
        for symbol in supplied.keys() - self.defined.keys():
            callback = _callback(supplied[symbol], reporter)
            self._kept.append(callback)
            engine.raw_register_runtime(symbol, callback)
        if not (address := engine.raw_lookup(name)):
            raise Fault(f"LLVM cannot link '{name}'")
        engine.initialize()
        packed = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)
        return lambda addresses: packed((POINTER * len(addresses))(*addresses))

    def _check_calls(self, supplied: Mapping[str, Supplied], libraries: Sequence[str]) -> None:
        loaded = [ctypes.CDLL(library) for library in (None, *libraries)]
        uses = ops.find(self._module.operation, "llvm.call", "llvm.mlir.addressof")
        used = {ops.attribute(op, "callee") or ops.attribute(op, "global_name") for op in uses}
        for name, declaration in self._declared.items():
            if name not in used:
                continue
            if name in supplied:
                problem = _mismatch(name, declaration, supplied[name])
            else:
                problem = "" if any(hasattr(library, name) for library in loaded) else _undefined(name, supplied)
            if problem:
                raise lines.fault_at_call(self._runnable, name, problem)


def parameter_types(function: Op) -> list[ir.Type]:
    return list(bindings.submodule("_mlir_libs._mlirDialectsLLVM").FunctionType(_type_of(function)).inputs)


def result_type(function: Op) -> str:
    """As text, which is "void" for none."""
    text = str(bindings.submodule("_mlir_libs._mlirDialectsLLVM").FunctionType(_type_of(function)).return_type)
    return text.removeprefix("!llvm.")


def _type_of(function: Op) -> ir.Type:
    return ir.TypeAttr(function.attributes["function_type"]).value


def _libraries() -> list[str]:
    """This one has what `vector.print` and `memref.copy` call."""
    folder = Path(bindings.submodule("_mlir_libs").__file__).parent
    return [str(path) for path in sorted(folder.glob("libmlir_c_runner_utils.so*"))[:1]]


def _mismatch(name: str, declaration: Op, function: Supplied) -> str:
    """The usual mistake is a ranked memref for an unranked one, which would crash."""
    given = len(parameter_types(declaration))
    if result_type(declaration).startswith("struct"):
        given += 1  # the hidden pointer to the result
    if given == len(function.parameters) or not function.parameters:
        return ""
    hint = "; it takes an unranked memref, such as memref<*xf32>" if name.startswith("printMemref") else ""
    return f"'{name}' is declared with other arguments than MLIR's runtime gives it{hint}"


def _undefined(name: str, supplied: Mapping[str, Supplied]) -> str:
    if _C_INTERFACE + name in supplied:
        return f"'{name}' must be declared with `attributes {{llvm.emit_c_interface}}`"
    known = {symbol.removeprefix(_C_INTERFACE) for symbol in supplied}
    return f"the host code calls an {unknown('function', name.removeprefix(_C_INTERFACE), known)}"


def _callback(function: Supplied, reporter: Reporter) -> ctypes.c_void_p:
    def guarded(*arguments: object) -> int | None:
        with reporter.ending_on_error():
            return function.body(*arguments)

    return ctypes.cast(ctypes.CFUNCTYPE(function.result, *function.parameters)(guarded), ctypes.c_void_p)


def _name_binaries(top: Op) -> None:
    """The device has the code objects. Two can be equal, so `mgpuModuleLoad` is given a name instead."""
    plain = gpu.ObjectAttr(ir.Attribute.parse('#gpu.object<#rocdl.target, "">'))
    for binary in ops.children(top, "gpu.binary"):
        name = ops.symbol(binary).encode() + b"\0"
        binary.attributes["objects"] = ir.ArrayAttr.get([gpu.ObjectAttr.get(plain.target, plain.format, name)])
        binary.attributes["offloadingHandler"] = ir.Attribute.parse("#gpu.select_object")


def _redirect_assertions(top: Op) -> None:
    """A cf.assert has become `puts` and then `abort`."""
    calls = ops.find(top, "llvm.call")
    messages = [
        call
        for call, following in itertools.pairwise(calls)
        if (ops.attribute(call, "callee"), ops.attribute(following, "callee")) == ("puts", "abort")
        and call.block == following.block
    ]
    if not messages:
        return
    puts = next(op for op in ops.children(top, "llvm.func") if ops.symbol(op) == "puts")
    puts.clone(ip=ir.InsertionPoint(puts)).attributes["sym_name"] = ir.StringAttr.get(ASSERTION_FAILED)
    for call in messages:
        call.attributes["callee"] = ir.FlatSymbolRefAttr.get(ASSERTION_FAILED)
