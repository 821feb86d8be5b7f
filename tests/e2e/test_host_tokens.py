"""Tokens order the work that they stand for, wherever they travel."""

import ctypes
import re
import subprocess
import sys

import numpy as np
import pytest
from hosts import IDLE_KERNEL, function, launch
from running import simulated
from support import ROOT, output_of, tool

import rocdl_build

TOKEN, CELL = "!gpu.async.token", "memref<1xi32>"
SEVEN = "%seven = arith.constant 7 : i32"


def fill(result, after, cell="%a"):
    return f"{result} = gpu.memset async [{after}] {cell}, %seven : {CELL}, i32"


def copy(result, after, to, source):
    return f"{result} = gpu.memcpy async [{after}] {to}, {source} : {CELL}, {CELL}"


# Each sets %a to 7 and has that copied to %b, and then to %c, before it returns. %yes is true.
CHAINS = {
    "loop": f"""{fill("%0", "")}
    %end = scf.for %i = %c0 to %c2 step %c1 iter_args(%t = %0) -> {TOKEN} {{
      {copy("%1", "%t", "%c", "%b")} {copy("%2", "%1", "%b", "%a")}
      scf.yield %2 : {TOKEN}
    }}
    gpu.wait [%end]""",
    "new_stream_each_trip": f"""{fill("%0", "")}
    %end = scf.for %i = %c0 to %c64 step %c1 iter_args(%t = %0) -> {TOKEN} {{
      %fork = gpu.wait async [%t]
      {copy("%1", "%fork", "%c", "%b")} {copy("%2", "%1, %t", "%b", "%a")}
      scf.yield %2 : {TOKEN}
    }}
    gpu.wait [%end]""",
    "branch": f"""{fill("%0", "")}
    %chosen = scf.if %yes -> {TOKEN} {{
      %fork = gpu.wait async [%0] {copy("%1", "%fork", "%b", "%a")} scf.yield %1 : {TOKEN}
    }} else {{ %idle = gpu.wait async scf.yield %idle : {TOKEN} }}
    {copy("%2", "%chosen", "%c", "%b")}
    gpu.wait [%2]""",
    "blocks": f"""cf.br ^start
    ^start: {fill("%0", "")} cf.br ^again(%0, %yes : {TOKEN}, i1)
    ^again(%t: {TOKEN}, %more: i1):
      %fork = gpu.wait async [%t] {copy("%1", "%fork", "%c", "%b")} {copy("%2", "%1", "%b", "%a")}
      %no = arith.constant false
      cf.cond_br %more, ^again(%2, %no : {TOKEN}, i1), ^done
    ^done: gpu.wait [%2]""",
    "select": f"""{fill("%0", "")} {copy("%1", "%0", "%b", "%a")} %idle = gpu.wait async
    %chosen = arith.select %yes, %1, %idle : {TOKEN}
    {copy("%2", "%chosen", "%c", "%b")}
    gpu.wait [%idle, %2]""",
    "a_wait_among_two_tokens": f"""%start = gpu.wait async {fill("%0", "%start")}
    {copy("%1", "%start, %0", "%b", "%a")} {copy("%2", "%start, %1", "%c", "%b")}
    gpu.wait [%2]""",
    "used_twice": f"""{fill("%0", "")} gpu.wait [%0] gpu.wait [%0, %0]
    {copy("%1", "%0", "%b", "%a")}
    scf.for %i = %c0 to %c2 step %c1 {{ gpu.wait [%1] }}
    gpu.memcpy [%1] %c, %b : {CELL}, {CELL}""",
    "never_used": f"""gpu.memset %a, %seven : {CELL}, i32
    scf.for %i = %c0 to %c4 step %c1 {{ {fill("%forgotten", "")} }}
    {copy("%1", "", "%b", "%a")} %also_forgotten = gpu.wait async [%1] {copy("%2", "%1", "%c", "%b")}
    gpu.wait [%2]""",
    "calls": f"""%0 = call @started(%a) : ({CELL}) -> {TOKEN}
    %fork = gpu.wait async [%0]
    %1 = call @copied(%fork, %b, %a) : ({TOKEN}, {CELL}, {CELL}) -> {TOKEN}
    {copy("%2", "%1", "%c", "%b")}
    call @finish(%2) : ({TOKEN}) -> ()""",
}
HELPERS = (
    function(f"%a: {CELL}", f"{SEVEN} {fill('%0', '')} return %0 : {TOKEN}", "started", f"-> {TOKEN}")
    + function(
        f"%t: {TOKEN}, %to: {CELL}, %from: {CELL}",
        f"{copy('%0', '%t', '%to', '%from')} return %0 : {TOKEN}",
        "copied",
        f"-> {TOKEN}",
    )
    + function(f"%t: {TOKEN}", "gpu.wait [%t]", "finish")
    + IDLE_KERNEL
)


def chains(bodies):
    arguments = f"%a: {CELL}, %b: {CELL}, %c: {CELL}, %yes: i1"
    return "".join(function(arguments, f"{SEVEN}\n{body}", f"chain_{name}") for name, body in bodies.items()) + HELPERS


def report_on_lazy_runtime(library):
    """Runs in a process of its own, since the runtime aborts."""
    library = ctypes.CDLL(library)
    for name in CHAINS:
        cells = [ctypes.c_int32() for _ in range(3)]
        getattr(library, f"chain_{name}")(*map(ctypes.byref, cells), ctypes.c_bool(True))
        print(name, cells[2].value, ctypes.c_int.in_dll(library, "live_handles").value)


def test_tokens_keep_order_on_a_lazy_runtime_and_leave_no_stream_behind(space):
    space.compile(chains(CHAINS), "gfx942", "--emit", "host", "--set", "host-bare-ptr-calling-convention=true")
    subprocess.run([tool("cc"), "-shared", "-fPIC", "build/k/host.o", ROOT / "tests/runtime/lazy.c"], check=True)
    script = f"import sys; sys.path = {sys.path}; import {__name__} as tests; tests.report_on_lazy_runtime('./a.out')"
    assert output_of(sys.executable, "-c", script).splitlines() == [f"{name} 7 0" for name in CHAINS]


TASKS = f"""%fork = gpu.wait async
    %done, %value = async.execute -> !async.value<{TOKEN}> {{
      {fill("%0", "%fork")} %own = gpu.wait async [%0]
      scf.for %i = %c0 to %c2 step %c1 {{
        %inner = async.execute {{ gpu.memcpy %b, %a : {CELL}, {CELL} async.yield }}
        async.await %inner : !async.token
      }}
      async.yield %own : {TOKEN}
    }}
    %t = async.await %value : !async.value<{TOKEN}>
    gpu.wait [%t]
    %copied = async.call @later(%t, %c, %b) : ({TOKEN}, {CELL}, {CELL}) -> !async.token
    async.await %copied : !async.token"""
LATER = f"""
async.func @later(%t: {TOKEN}, %to: {CELL}, %from: {CELL}) -> !async.token {{
  %c0 = arith.constant 0 : index %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %c1 step %c1 {{
    %task = async.execute {{ scf.for %j = %i to %c1 step %c1 {{ gpu.memcpy [%t] %to, %from : {CELL}, {CELL} }} async.yield }}
    async.await %task : !async.token
  }}
  return
}}"""
COUNT = (
    "%x = memref.load %m[%t] : memref<4xindex> %y = arith.addi %x, %i : index memref.store %y, %m[%t] : memref<4xindex>"
)
LAUNCH_LOOP = function(
    "%m: memref<4xindex>",
    f"""%start = gpu.wait async
    %end = scf.for %i = %c0 to %c4 step %c1 iter_args(%before = %start) -> {TOKEN} {{
      %after = {launch(COUNT, head="async [%before]")}
      scf.yield %after : {TOKEN}
    }}
    gpu.wait [%end]""",
)


def test_tokens_in_tasks_and_launches_in_loops(space):
    for kernels in simulated(space, chains({"tasks": TASKS}) + LATER + LAUNCH_LOOP, "gfx942,gfx1100"):
        cells, sums = np.zeros((3, 1), np.int32), np.arange(4)
        kernels.call("chain_tasks", *cells, True)
        kernels.call("f", sums)
        assert cells.tolist() == [[7]] * 3 and sums.tolist() == [6, 7, 8, 9]


def test_without_token_streams(space):
    twice = function("", "%t = gpu.wait async gpu.wait [%t] gpu.wait [%t]", "twice")
    space.without(["token-streams"], "gfx942", LAUNCH_LOOP + twice).build()
    kernels = rocdl_build.load_kernels(space.out, "k")
    with pytest.raises(rocdl_build.KernelFault, match=r"mgpuEventSynchronize needs an event, and .* gives it a stream"):
        kernels.call("f", np.arange(4))
    with pytest.raises(rocdl_build.KernelFault, match="mgpuStreamSynchronize a stream that it has destroyed"):
        kernels.call("twice")


def test_without_host_async_loops(space):
    error = space.without(["host-async-loops"], "gfx942", chains({"tasks": TASKS}) + LATER).build(status=1).err
    assert "failed to legalize operation 'scf.for'" in error


def test_without_async_function_branches(space):
    error = space.without(["async-function-branches"], "gfx942", LATER + IDLE_KERNEL).build(status=1).err
    assert re.search("crashed|0 or 1 blocks", error)


def test_without_task_tokens(space):
    error = space.without(["task-tokens"], "gfx942", chains({"tasks": TASKS}) + LATER).build(status=1).err
    assert "failed to legalize operation 'async.runtime.load'" in error


ON_STREAM = function(
    "%m: memref<4xindex>, %stream: !llvm.ptr",
    launch("memref.store %t, %m[%t] : memref<4xindex>", head="<%stream : !llvm.ptr>"),
)


def test_without_launch_on_stream(space):
    for dropped, has_stream in (([], True), (["launch-on-stream"], False)):
        space.without(dropped, "gfx942", ON_STREAM).build()
        assert (
            "gpu.launch_func <%arg5 : !llvm.ptr>" in (space.out / "k/gfx942/03-binary.mlir").read_text()
        ) == has_stream
