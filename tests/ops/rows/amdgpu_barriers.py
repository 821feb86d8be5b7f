"""Barriers, waits and clusters."""

import numpy as np
import pytest
from ops.table import Row

import rocdl_build

LDS = "#gpu.address_space<workgroup>"
STATE = "!amdgpu.ds_barrier_state"
BARRIER = f"memref<1x{STATE}, {LDS}>"
FROM_GFX1250 = {"on": "gfx12.5 gfx13", "refusal": "is only on gfx1250 to gfx1310"}


def reversing(barrier):
    """Reverses through LDS. With `%also`, a thread then reads what another has written to global memory."""
    return f"""%lds = memref.alloc() : memref<128xindex, {LDS}>
    %mirrored = affine.apply affine_map<(t) -> (127 - t)>(%t)
    memref.store %t, %lds[%t] : memref<128xindex, {LDS}>
    memref.store %t, %beside[%t] : memref<128xindex>
    {barrier}
    %x = scf.if %also -> index {{
      %y = memref.load %beside[%mirrored] : memref<128xindex>
      scf.yield %y : index
    }} else {{
      %y = memref.load %lds[%mirrored] : memref<128xindex, {LDS}>
      scf.yield %y : index
    }}
    memref.store %x, %out[%t] : memref<128xindex>"""


def check_orders_only_lds(launch):
    out, beside = np.zeros((2, 128), np.int64)
    launch(out, beside, False, block=128)
    np.testing.assert_array_equal(out, np.arange(128)[::-1])
    with pytest.raises(rocdl_build.KernelFault, match="does not order this memory"):
        launch(out, beside, True, block=128)


def between_load_and_store(op):
    return f"%x = memref.load %data[%t] : memref<4xi32>\n{op}\n%y = arith.addi %x, %x : i32\n" + (
        "memref.store %y, %data[%t] : memref<4xi32>"
    )


def check_doubled(launch):
    data = np.arange(4, dtype=np.int32)
    launch(data, block=4)
    assert list(data) == [0, 2, 4, 6]


def hint(op, form, text, **more):
    return Row(op, form, "%data: memref<4xi32>", between_load_and_store(f"{op} {text}"), check_doubled, **more)


def with_barrier(arrival):
    """A barrier for five, at which each thread arrives. Each then stores the parts of its state."""
    parts = ["init_count", "pending_count", "phase"]
    lines = [f"%{part} = amdgpu.ds_barrier_state_{part} %state : {STATE} -> i32" for part in parts]
    return "\n".join(
        [
            "%z = arith.constant 0 : index\n%five = arith.constant 5 : i32\n%one = arith.constant 1 : i64",
            f"%barrier = memref.alloc() : {BARRIER}",
            f"amdgpu.ds_barrier_init %barrier[%z], %five : {BARRIER}, i32\ngpu.barrier",
            arrival,
            *lines,
            f"%is_odd = amdgpu.ds_barrier_state_phase_parity %state : {STATE} -> i1",
            "%parity = arith.extui %is_odd : i1 to i32",
            "%all = vector.from_elements %init_count, %pending_count, %phase, %parity : vector<4xi32>",
            "memref.store %all, %out[%t] : memref<?xvector<4xi32>>",
        ]
    )


def states_after(arrivals):
    def check(launch):
        out = np.zeros((7, 4), np.int32)
        launch(out, block=7)
        assert sorted(out.tolist()) == sorted([4, 4 - count % 5, count // 5, count // 5 % 2] for count in arrivals)

    return check


POLL = f"%state = amdgpu.ds_barrier_poll_state %barrier[%z] : {BARRIER} -> {STATE}"
PARTS = " ".join(f"amdgpu.ds_barrier_state_{part}" for part in ("init_count", "pending_count", "phase", "phase_parity"))
STATES = "%out: memref<?xvector<4xi32>>"
CLUSTER_OPS = ["gpu.cluster_id", "gpu.cluster_dim", "gpu.cluster_block_id", "gpu.cluster_dim_blocks"]
ROWS = [
    Row(
        "amdgpu.lds_barrier",
        "orders LDS only",
        "%out: memref<128xindex>, %beside: memref<128xindex>, %also: i1",
        reversing("amdgpu.lds_barrier"),
        check_orders_only_lds,
    ),
    hint("amdgpu.sched_barrier", "any mask", "allow = valu|salu"),
    hint("amdgpu.memory_counter_wait", "load, store, ds", "load(0) store(1) ds(100000)"),
    hint("amdgpu.memory_counter_wait", "exp", "exp(0)", on="* !gfx12.5 !gfx13", refusal="is only on gfx803 to gfx1201"),
    hint("amdgpu.memory_counter_wait", "tensor", "tensor(0)", **FROM_GFX1250),
    Row(
        f"amdgpu.ds_barrier_init amdgpu.ds_barrier_poll_state {PARTS}",
        "before any arrival",
        STATES,
        with_barrier(POLL),
        states_after([0] * 7),
        **FROM_GFX1250,
    ),
    Row(
        "amdgpu.ds_barrier_arrive amdgpu.ds_barrier_init",
        "into the next phase",
        STATES,
        with_barrier(f"%state = amdgpu.ds_barrier_arrive %barrier[%z], %one : {BARRIER}, i64 -> {STATE}"),
        states_after(range(7)),
        on="gfx12.5",
        refusal="is only on gfx1250",
    ),
    Row(
        "amdgpu.ds_async_barrier_arrive amdgpu.ds_barrier_init",
        "into the next phase",
        STATES,
        with_barrier(f"amdgpu.ds_async_barrier_arrive %barrier[%z] : {BARRIER}\nrocdl.s.wait.asynccnt 0\n{POLL}"),
        states_after([7] * 7),
        on="gfx12.5",
        refusal="is only on gfx1250",
    ),
    Row(
        "gpu.initialize_named_barrier gpu.barrier",
        "named",
        body="""%two = arith.constant 2 : i32
        %named = gpu.initialize_named_barrier %two : i32 -> !gpu.named_barrier
        gpu.barrier named(%named : !gpu.named_barrier)""",
        instruction="s_barrier_join",
        **FROM_GFX1250,
    ),
    Row(
        "gpu.barrier",
        "of a cluster",
        body="gpu.barrier scope <cluster>",
        instruction="s_barrier_signal -3",
        **FROM_GFX1250,
    ),
    *(
        Row(
            op,
            "any",
            "%out: memref<1xindex>",
            f"%x = {op} x\nmemref.store %x, %out[%t] : memref<1xindex>",
            on="",
            refusal="no AMD lowering",
        )
        for op in CLUSTER_OPS
    ),
]
