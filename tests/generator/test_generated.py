"""Random kernels on the simulator, against their references. ROCDL_TESTS_SEEDS=FIRST:END chooses the seeds."""

import json
import os
import random

import numpy as np
import pytest
from generator.program import BLOCKS, Program
from ops.table import COLUMNS

import rocdl_build

SEEDS = range(*map(int, os.environ.get("ROCDL_TESTS_SEEDS", "0:20").split(":")))
PER_BUILD = 10
OPTIONS = {
    "index-bitwidth": [64, 64, 32],
    "opt-level": [2, 2, 2, 3, 0],
    "promote-shuffles": [True, False],
    "kernel-bare-ptr-calling-convention": [False, True],
}


def settings_of(seed, wave):
    """Each seed is built for one chip of each wave size."""
    rng = random.Random(f"{seed} {wave}")
    # On gfx13, a barrier does not build at opt-level 0.
    chip = rng.choice([chip for name, (chip, size) in COLUMNS.items() if size == wave and name != "gfx13"])
    return {"chips": [chip], "wave-size": wave} | {name: rng.choice(choices) for name, choices in OPTIONS.items()}


def problem_of(program, kernels, seed):
    given = np.random.default_rng(seed).integers(0, 2**64, 512, np.uint64)
    seen, tally = np.zeros(512, np.uint64), np.zeros(4, np.uint64)
    try:
        kernels.launch("main", given, seen, tally, grid=BLOCKS, block=program.block_size)
    except rocdl_build.KernelFault as fault:
        return str(fault)
    right_seen, right_tally = program.reference(given, kernels.wave_size)
    if (seen != right_seen).any():
        return f"threads {np.flatnonzero(seen != right_seen)[:8]} saw other values"
    return "the tallies differ" if (tally != right_tally).any() else ""


@pytest.mark.parametrize("first", SEEDS[::PER_BUILD])
def test_generated_kernels(space, first):
    programs = {seed: Program(seed) for seed in range(first, min(first + PER_BUILD, SEEDS.stop))}
    names = {f"seed{seed}-wave{wave}": (seed, wave) for seed in programs for wave in (32, 64)}
    tables = "".join(
        f"[kernel.{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings_of(*pair).items())
        for name, pair in names.items()
    )
    space.project(more=tables, **{name: str(programs[seed]) for name, (seed, _) in names.items()})
    built = space.build("-j", "1", status=None).json
    problems = [str(item) for item in built["diagnostics"] if item["severity"] == "error"]
    for name, (seed, _) in names.items():
        if space.manifest()["kernels"][name]["targets"]:
            problem = problem_of(programs[seed], rocdl_build.load_kernels(space.out, name), seed)
            problems += [f"{name}: {problem}"] if problem else []
    assert built["ok"] and not problems, "\n".join(problems)
