"""The job that follows a failure of the back end: it looks for an intrinsic that fails by itself.

LLVM has many ways to fail on one that the chip lacks, and few of them name it.
"""

import os
import re

from rocdl_build.digests import Blobs
from rocdl_build.protocol import Blamed, BlameJob
from rocdl_build.spec import shipped
from rocdl_build.spec.chip_ops import listed
from rocdl_build.spec.chips import Chip, chip_table
from rocdl_build.worker import intrinsics, ops, toolkit
from rocdl_build.worker.back_end import run_back_end
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Log
from rocdl_build.worker.ops import Op, Type, Value

_GIST_LENGTH = 60
_PLAIN_KERNEL = """gpu.module @alone {
  llvm.func @alone(%p: !llvm.ptr) attributes {rocdl.kernel} {
    %x = llvm.load volatile %p : !llvm.ptr -> i32
    llvm.store volatile %x, %p : i32, !llvm.ptr
    llvm.return
  }
}"""


def run(job: BlameJob, log: Log, blobs: Blobs) -> Blamed:
    parsed = ir.Module.parse(job.module)
    (module,) = ops.children(parsed.operation)
    chip = chip_table()[job.chip]
    toolkit.start_linker()
    blamed = Blamed()
    if _complaint(_plain(module).operation, None, log) is not None:
        return blamed  # every trial would fail, whatever its intrinsic
    for key, op in intrinsics.distinct(ops.walk(module)).items():
        alone, name = _alone(module, op), intrinsics.name_of(op)
        if (complaint := _complaint(alone.operation, None, log)) is None:
            continue
        others = {
            f"this chip in waves of {size}": _target(chip, size) for size in chip.wave_sizes if size != job.wave_size
        }
        others |= {other.name: _target(other, other.wave_sizes[0]) for other in _one_of_each_family(chip)}
        if hosts := [host for host, target in others.items() if _complaint(alone.operation, target, log) is None]:
            return Blamed(key, f"{name} is not on this chip; it is on {listed(hosts)}, among others", is_elsewhere=True)
        # It may fail only for lack of its surroundings, so LLVM must have said the same of the whole module.
        if not blamed.symbol and complaint and _gist(complaint)[:_GIST_LENGTH] in _gist(job.complaint):
            blamed = Blamed(key, f"{name} cannot be compiled with these types and attributes, for this chip or another")
    return blamed


def _gist(text: str) -> str:
    """Without addresses, the numbers of nodes, and the function's name."""
    return re.sub(r"0x\w+|\d+|in function .*?: ", "", text)


def _one_of_each_family(left_out: Chip) -> list[Chip]:
    chips: dict[tuple[str, ...], Chip] = {}
    for chip in chip_table().values():
        if not chip.is_generic and chip != left_out:
            chips.setdefault(chip.family, chip)
    return list(chips.values())


def _target(chip: Chip, wave_size: int) -> ir.Attribute:
    feature = shipped.table("chips")["wave-feature"][str(wave_size)]
    flags = "" if wave_size == 64 else ", flags = {no_wave64}"
    return ir.Attribute.parse(f'#rocdl.target<chip = "{chip.name}", features = "{feature}"{flags}>')


def _plain(module: Op) -> ir.Module:
    """A gpu module for the same target, whose one kernel has no intrinsic."""
    holder = ir.Module.parse(_PLAIN_KERNEL)
    ops.children(holder.operation)[0].attributes["targets"] = module.attributes["targets"]
    return holder


def _alone(module: Op, op: Op) -> ir.Module:
    """As `_plain`, with a kernel that loads the op's operands, runs it, and stores its result."""
    holder = _plain(module)
    (kernel,) = ops.find(holder.operation, "llvm.func")
    for declaration in ops.children(module, "llvm.func"):
        if ops.symbol(declaration) == intrinsics.name_of(op):
            declaration.clone(ip=ir.InsertionPoint(kernel))
    (pointer,) = ops.body(kernel).arguments
    with ir.InsertionPoint.at_block_begin(ops.body(kernel)):
        values = [_stand_in(operand, pointer) for operand in ops.operands(op)]
        call = op.clone().operation
        for position, value in enumerate(values):
            call.operands[position] = value
        for result in ops.results(call):
            _volatile("llvm.store", [], [result, pointer])
    return holder


def _stand_in(operand: Value, pointer: Value) -> Value:
    """A constant stays one, since an intrinsic may need that."""
    if not isinstance(operand.owner, ir.Block) and operand.owner.name == "llvm.mlir.constant":
        return ops.result(operand.owner.operation.clone().operation)
    return ops.result(_volatile("llvm.load", [operand.type], [pointer]))


def _volatile(name: str, results: list[Type], operands: list[Value]) -> Op:
    return ir.Operation.create(name, results, operands, {"volatile_": ir.UnitAttr.get()})


def _complaint(holder: Op, target: ir.Attribute | None, log: Log) -> str | None:
    """The back end's first words, or None if it builds. It runs in a fork, since LLVM may abort."""
    if (child := os.fork()) == 0:
        try:
            if target is not None:
                ops.children(holder)[0].attributes["targets"] = ir.ArrayAttr.get([target])
            run_back_end(holder, {"format": "bin"}, log)
            os._exit(0)
        finally:
            os.write(2, "".join(f"{item.message}\n" for item in log.items).encode())
            os._exit(1)
    status = os.waitpid(child, 0)[1]
    words = os.pread(2, 1000, 0).decode("utf-8", "replace")
    os.ftruncate(2, 0)
    return words.strip().partition("\n")[0] if status else None
