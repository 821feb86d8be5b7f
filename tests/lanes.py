"""Runs a lowered device module on the CPU, one thread per lane.

Every op that only a GPU has becomes a call to Python. A wave runs until each of its lanes waits at such a call;
the lanes at the earliest call are then the active ones, as when hardware reconverges.
"""

import ctypes
import itertools
import math
import re
import struct
import threading
from pathlib import Path

import numpy as np
from flydsl._mlir import ir
from flydsl._mlir.execution_engine import ExecutionEngine

LIBRARIES = Path(ir.__file__).parent / "_mlir_libs"
CALLBACK = ctypes.CFUNCTYPE(*[ctypes.c_uint64] * 5)
GARBAGE = 0xDEADBEEF
FORMATS = {"f16": "<e", "f32": "<f", "f64": "<d", "i32": "<i", "i64": "<q"}
ALIASES = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "atan2": "arctan2", "asinh": "arcsinh"}
ALIASES |= {"acosh": "arccosh", "atanh": "arctanh", "pow": "power", "pown": "power"}
BARRIERS = ("rocdl.s.barrier", "rocdl.barrier", "rocdl.s.barrier.wait")
CROSS_LANE = ("rocdl.ds_", "rocdl.read", "rocdl.ballot", "llvm.amdgcn.permlane64", "rocdl.permlane")
WITHOUT_EFFECT = ("llvm.fence", "rocdl.sched.barrier", "rocdl.s.barrier.signal", "llvm.module_flags")


def walk(op):
    for region in op.regions:
        for block in region.blocks:
            for child in list(block.operations):
                yield from walk(child.operation)
                yield child.operation


def from_bits(bits, kind):
    return struct.unpack_from(FORMATS[kind], struct.pack("<Q", bits))[0]


def to_bits(value, kind):
    with np.errstate(all="ignore"):
        return int.from_bytes(np.array(value).astype(FORMATS[kind]).tobytes(), "little")


def library_call(name, arguments):
    name = name.removeprefix("__ocml_").rpartition("_")[0]
    special = {"erf": math.erf, "erfc": math.erfc, "rsqrt": lambda x: x**-0.5}
    with np.errstate(all="ignore"):
        return (special.get(name) or getattr(np, ALIASES.get(name, name)))(*arguments)


class Lane:
    def __init__(self, number, position):
        self.number, self.position = number, position
        self.resume = threading.Semaphore(0)
        self.waits_at, self.arguments, self.answer, self.done = None, (), 0, False


class Device:
    def __init__(self, stage_file, wave, chip):
        self.wave, self.sites, self.trapped = wave, [], set()
        # On gfx10 and gfx11, ds_bpermute reaches only the lane's own 32.
        self.bpermute_reach = 32 if re.match(r"gfx1[01]", chip) else wave
        self.local, self.paused, self.errors = threading.local(), threading.Semaphore(0), []
        text = re.sub(r"!llvm\.ptr<\d>", "!llvm.ptr", Path(stage_file).read_text())
        text = re.sub(r"addr_space = \d", "addr_space = 0", text).replace("llvm.addrspacecast", "llvm.bitcast")
        self.context = ir.Context()
        with self.context, ir.Location.unknown():
            source, self.module = ir.Module.parse(text), ir.Module.parse("llvm.func @gpu(i64, i64, i64, i64) -> i64")
            device = next(op for op in source.body.operations if op.operation.name == "gpu.module")
            for op in list(device.regions[0].blocks[0].operations):
                self.module.body.append(op.detach_from_parent())
            for op in list(walk(self.module.operation)):
                self._adapt(op)
            libraries = [str(LIBRARIES / "libmlir_c_runner_utils.so")]
            self.engine = ExecutionEngine(self.module, opt_level=0, shared_libs=libraries)
        self.callback = CALLBACK(self._called)
        self.engine.raw_register_runtime("gpu", ctypes.cast(self.callback, ctypes.c_void_p))

    def _adapt(self, op):
        for name in [name for name in op.attributes if name.startswith(("rocdl.", "gpu."))]:
            del op.attributes[name]
        name = op.name
        if name in ("llvm.call", "llvm.call_intrinsic"):
            name = op.attributes["callee" if name == "llvm.call" else "intrin"].value
        if name in WITHOUT_EFFECT or (name == "llvm.func" and op.attributes["sym_name"].value.startswith("__oc")):
            op.erase()
        elif name.startswith(("rocdl.", "__oc", "llvm.amdgcn.", "llvm.intr.trap")):
            self._replace_by_call(op, name)

    def _replace_by_call(self, op, name):
        def make(name, kind, *operands, **attributes):
            return ir.Operation.create(name, [kind], list(operands), attributes).result

        def constant(number):
            return make("llvm.mlir.constant", i64, value=ir.IntegerAttr.get(i64, number))

        def widened(value):
            value = make("llvm.bitcast", ir.IntegerType.get_signless(value.type.width), value)
            return value if value.type == i64 else make("llvm.zext", i64, value)

        def narrowed(value, kind):
            bits = ir.IntegerType.get_signless(kind.width)
            return make("llvm.bitcast", kind, value if bits == i64 else make("llvm.trunc", bits, value))

        i64 = ir.IntegerType.get_signless(64)
        with ir.InsertionPoint(op):
            operands = [constant(len(self.sites)), *map(widened, op.operands), *map(constant, (0, 0, 0))][:4]
            answer = make(
                "llvm.call",
                i64,
                *operands,
                callee=ir.FlatSymbolRefAttr.get("gpu"),
                op_bundle_sizes=ir.DenseI32ArrayAttr.get([]),
                operandSegmentSizes=ir.DenseI32ArrayAttr.get([4, 0]),
            )
            for result in op.results:
                if name.endswith(".swap"):
                    pair = make("llvm.mlir.poison", result.type)
                    for half in (0, 1):
                        word = narrowed(make("llvm.lshr", i64, answer, constant(32 * half)), op.operands[0].type)
                        pair = make(
                            "llvm.insertvalue", result.type, pair, word, position=ir.DenseI64ArrayAttr.get([half])
                        )
                    result.replace_all_uses_with(pair)
                else:
                    result.replace_all_uses_with(narrowed(answer, result.type))
        self.sites.append((name, [str(value.type) for value in op.operands], [str(r.type) for r in op.results]))
        op.erase()

    def _called(self, site, *arguments):
        lane, (name, kinds, results) = self.local.lane, self.sites[site]
        try:
            if name not in BARRIERS and not name.startswith(CROSS_LANE):
                return self._alone(lane, name, arguments, kinds, results)
        except Exception as error:  # ctypes would only print it
            self.errors.append(error)
            return 0
        lane.waits_at, lane.arguments = site, arguments
        self.paused.release()
        lane.resume.acquire()
        return lane.answer

    def _alone(self, lane, name, arguments, kinds, results):
        index = lane.number % self.wave
        if name.startswith(("rocdl.workitem.id", "rocdl.workgroup.id")):
            return (lane.position if "item" in name else self.group)["xyz".index(name[-1])]
        if name in ("__ockl_get_local_size", "__ockl_get_num_groups"):
            return (self.block if "local" in name else self.grid)[arguments[0]]
        if name.startswith("rocdl.mbcnt"):
            below = ((1 << index) - 1) >> (32 if name.endswith("hi") else 0)
            return (arguments[0] & below & 0xFFFFFFFF).bit_count() + arguments[1]
        if name == "llvm.intr.trap":
            self.trapped.add(lane.number)
            return 0
        values = [from_bits(bits, kind) for bits, kind in zip(arguments, kinds, strict=False)]
        return to_bits(sorted(values)[1] if name == "rocdl.fmed3" else library_call(name, values), results[0])

    def _together(self, name, index, active):
        """What lane `index` gets, given the arguments of each active lane."""

        def read(lane, position=0, otherwise=0):
            return active[lane][position] if lane in active else otherwise

        own = active[index]
        if name == "rocdl.ballot":
            return sum(arguments[0] << lane for lane, arguments in active.items())
        if name == "rocdl.readfirstlane":
            return read(min(active))
        if name == "rocdl.readlane":
            assert len({arguments[1] for arguments in active.values()}) == 1, "readlane takes one lane for all"
            return read(own[1], otherwise=GARBAGE)
        if name == "rocdl.ds_bpermute":
            reach = self.bpermute_reach
            return read(index // reach * reach + own[0] // 4 % reach, 1)
        if name == "rocdl.ds_swizzle":
            keep, force, flip = own[1] & 31, own[1] >> 5 & 31, own[1] >> 10 & 31
            return read(index & 32 | ((index & keep | force) ^ flip))
        if name == "rocdl.permlane32.swap":
            pair = (own[0], read(index + 32, 0)) if index < 32 else (read(index - 32, 1), own[1])
            return pair[0] | pair[1] << 32
        assert name == "llvm.amdgcn.permlane64", name
        return read(index ^ 32, otherwise=GARBAGE)

    def _step(self, lane):
        lane.resume.release()
        assert self.paused.acquire(timeout=60), "a lane never came back"

    def _run_wave(self, lanes):
        """Until every lane is at a barrier or done. One wave runs well ahead, which exposes a missing barrier."""
        for lane in lanes:
            if not lane.done:
                self._step(lane)
        while waiting := [lane for lane in lanes if not lane.done and self.sites[lane.waits_at][0] not in BARRIERS]:
            site = min(lane.waits_at for lane in waiting)
            group = [lane for lane in waiting if lane.waits_at == site]
            active = {lane.number % self.wave: lane.arguments for lane in group}
            for lane in group:
                lane.answer = self._together(self.sites[site][0], lane.number % self.wave, active)
            for lane in group:
                self._step(lane)

    def launch(self, *arguments, block=(64, 1, 1), grid=(1, 1, 1), name="main", bare=False, index=ctypes.c_int64):
        """Arrays are memrefs and are changed in place; other arguments are ctypes values."""
        self.block, self.grid = ((*shape, 1, 1)[:3] for shape in (block, grid))
        values = []
        for argument in arguments:
            if not isinstance(argument, np.ndarray):
                values.append(argument)
                continue
            values.append(ctypes.c_void_p(argument.ctypes.data))
            strides = [stride // argument.itemsize for stride in argument.strides]
            values += [] if bare else [values[-1], *map(index, [0, *argument.shape, *strides])]
        packed = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self.engine.raw_lookup(name))

        def run(lane):
            self.local.lane = lane
            lane.resume.acquire()
            function(packed)
            lane.done = True
            self.paused.release()

        for self.group in itertools.product(*map(range, self.grid)):  # noqa: B020
            positions = itertools.product(*map(range, self.block[::-1]))
            lanes = [Lane(number, position[::-1]) for number, position in enumerate(positions)]
            for lane in lanes:
                threading.Thread(target=run, args=[lane], daemon=True).start()
            while not all(lane.done for lane in lanes):
                for first in range(0, len(lanes), self.wave):
                    self._run_wave(lanes[first : first + self.wave])
                assert len({lane.waits_at for lane in lanes if not lane.done}) <= 1, (
                    "threads wait at different barriers"
                )
        assert not self.errors, self.errors


def devices(space, source, chips, *arguments):
    """Builds `source`, and yields a Device for each target."""
    space.compile(source, chips, *arguments)
    for chip, target in space.manifest()["kernels"]["k"]["targets"].items():
        stage_file = next((space.out / "k" / chip).glob("*-device.mlir"))
        yield Device(stage_file, target["options"]["wave-size"], chip)


def on_every_wave(space, source, *arguments):
    """Each way in which values cross lanes: CDNA, CDNA4, wave32, and wave64 with and without permlane64."""
    yield from devices(space, source, "gfx803,gfx950,gfx1100", *arguments)
    yield from devices(space, source, "gfx1030,gfx1100", "--set", "wave-size=64", *arguments)
