"""Runs a project's tests, and builds what they need."""

import contextlib
from collections.abc import Collection

import msgspec

from rocdl_build.build.result import BuildResult, Listener
from rocdl_build.build.run import Build
from rocdl_build.build.selection import Selection
from rocdl_build.build.services import RunOptions
from rocdl_build.build.test_results import TestResult
from rocdl_build.doit.runner import run_goals
from rocdl_build.errors import ConfigError, Diagnostic
from rocdl_build.spec.project import ProjectSpec


def run_tests(
    project: ProjectSpec, options: RunOptions, selection: Selection, on: str, listener: Listener
) -> tuple[BuildResult, list[TestResult]]:
    """Raises ConfigError."""
    with contextlib.closing(Build(project, options, listener)) as build:
        return run_tests_of(build, selection, on)


def run_tests_of(build: Build, selection: Selection, on: str) -> tuple[BuildResult, list[TestResult]]:
    """Raises ConfigError."""
    # One shard may have nothing to run, so it is the whole selection that must.
    of_all_shards = msgspec.structs.replace(selection, shard=None).tests(build.graph, on)
    if not build.project.tests:
        raise ConfigError('the project has no tests; add a [test.KERNEL] with check = "checks.py:function"')
    if not of_all_shards:
        raise ConfigError("no test is for these kernels and chips")
    if missing := [error for rule in of_all_shards for error in rule.test.missing.values()]:
        raise missing[0]
    refused = _refused_by_gpu({rule.target_id for rule in of_all_shards}) if on == "gpu" else {}
    tests = selection.tests(build.graph, on)
    built = run_goals(build, [rule for rule in tests if rule.target_id not in refused])
    skipped = {
        rule.name: TestResult.of(rule, "skipped", [Diagnostic("warning", refused[rule.target_id])])
        for rule in tests
        if rule.target_id in refused
    }
    results = build.test_results | skipped
    return built, [results[rule.name] for rule in tests if rule.name in results]


def _refused_by_gpu(targets: Collection[str]) -> dict[str, str]:
    """Why, for each target that no GPU here can run. Raises ConfigError if that is all of them."""
    from rocdl_build.runtime.hip.choice import choose_device
    from rocdl_build.runtime.hip.library import load_hip

    hip, refused = load_hip(), {}
    for target in sorted(targets):
        try:
            choose_device(hip, target)
        except ConfigError as error:
            refused[target] = error.diagnostic.message
    if len(refused) == len(targets):
        raise ConfigError("\n".join(dict.fromkeys(refused.values())))
    return refused
