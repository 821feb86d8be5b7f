"""Runs LLVM's back end on one gpu module."""

from collections.abc import Mapping
from pathlib import Path

from rocdl_build.mlir_text import split_list
from rocdl_build.plan.pass_text import nested, pass_text
from rocdl_build.protocol import BackEndInput, link_place
from rocdl_build.spec import shipped
from rocdl_build.worker import bindings, llvm_options, ops, toolkit
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Log, llvm_output
from rocdl_build.worker.ops import Op

gpu = bindings.submodule("_mlir_libs._mlirDialectsGPU")


def prepare(given: BackEndInput) -> tuple[ir.Module, dict[str, str]]:
    """The module that holds the gpu module, and the options for `run_back_end`."""
    holder = ir.Module.parse(given.module)
    _set_switches(ops.children(holder.operation)[0], given.request.switches)
    libraries = [link_place(position) for position in range(len(given.libraries))]
    for name, data in zip(libraries, given.libraries, strict=True):
        Path(name).write_bytes(data)
    return holder, given.options | ({"l": ",".join(libraries)} if libraries else {})


def run_back_end(holder: Op, options: Mapping[str, str], log: Log) -> bytes:
    """Turns the one gpu.module in `holder` into a gpu.binary, and returns what that holds."""
    toolkit.start_linker()
    said_before = list(log.items)
    try:
        data = serialise(holder, options)
    except ir.MLIRError:
        if (culprit := _optimisation_at_fault()) is None:
            raise
        log.drain_llvm_output()
        log.items = said_before
        with llvm_options.setting(culprit, False):
            data = serialise(holder, options)
    log.drain_llvm_output()
    log.stop_on_error()
    return data


def _optimisation_at_fault() -> str | None:
    """The option that turns it off, if LLVM's last failure is a known one."""
    known: dict[str, str] = shipped.mlir_facts()["llvm-output"]["retry-without"]
    output = llvm_output()
    return next((name for name, text in known.items() if text in output and llvm_options.can_be_set()), None)


def serialise(holder: Op, options: Mapping[str, str]) -> bytes:
    """As `run_back_end`, with no linker and no look at what LLVM prints."""
    back_end = shipped.mlir_facts()["passes"]["back-end"]
    ops.run_passes(nested([((), pass_text(back_end, {"toolkit": toolkit.ROOT, **options}))]), holder)
    return ops.first_object(ops.children(holder)[0])


def with_target_setting(holder: Op, name: str, value: str) -> Op:
    """A copy, whose target has another value for one of its settings."""
    copy: Op = holder.clone(ip=False).operation
    module = ops.children(copy)[0]
    settings = str(ir.ArrayAttr(module.attributes["targets"])[0]).partition("<")[2].removesuffix(">")
    others = [setting for setting in split_list(settings) if not setting.startswith(f"{name} =")]
    target = ir.Attribute.parse(f"#rocdl.target<{', '.join([f'{name} = {value}', *others])}>")
    module.attributes["targets"] = ir.ArrayAttr.get([target])
    return copy


def _set_switches(module: Op, switches: Mapping[str, str]) -> None:
    """xnack and sramecc are module flags; as target features LLVM ignores them."""
    names = shipped.mlir_facts()["module-flags"]
    flags = [
        ir.Attribute.parse(f'#llvm.mlir.module_flag<error, "{names[name]}", {int(sign == "+")} : i32>')
        for name, sign in sorted(switches.items())
    ]
    if flags:
        at_start = ir.InsertionPoint.at_block_begin(ops.body(module))
        ir.Operation.create("llvm.module_flags", attributes={"flags": ir.ArrayAttr.get(flags)}, ip=at_start)
