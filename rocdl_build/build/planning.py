"""Plans a project, which needs no worker; and has MLIR check the steps that are the user's, which does."""

from collections.abc import Sequence

import msgspec

from rocdl_build.build.services import Services
from rocdl_build.digests import Blobs, key_of
from rocdl_build.errors import ConfigError
from rocdl_build.graph.graph import Graph, assemble
from rocdl_build.graph.kernel import kernel_rules
from rocdl_build.graph.test import test_rules
from rocdl_build.outputs import output_rules
from rocdl_build.plan.action import Action
from rocdl_build.plan.matrix import plan_matrix
from rocdl_build.protocol import Files, JobFailed, Reply, RunSettings, ValidateJob, Verdict, gpu_environment
from rocdl_build.spec.pipeline import Pipeline, Step
from rocdl_build.spec.project import ProjectSpec


def plan_graph(project: ProjectSpec, services: Services) -> Graph:
    matrix = plan_matrix(project.kernels, lambda pipeline: _order(pipeline, services))
    kernels = [kernel_rules(kernel, plans, project, services.options.dump_passes) for kernel, plans in matrix.items()]
    tests = test_rules(project, kernels, RunSettings("gpu", environment=dict(sorted(gpu_environment().items()))))
    return assemble(project, kernels, output_rules, tests, services.identity)


def _order(pipeline: Pipeline, services: Services) -> list[str]:
    """Cached, because importing networkx would be much of a quiet build."""

    def make() -> Reply[Files]:
        from rocdl_build.plan.order import order_steps

        blobs = Blobs()
        return Reply(Files({"order": blobs.add(msgspec.json.encode(order_steps(pipeline)))}), blobs)

    steps = [(step.name, step.group, step.after, step.before, step.added) for step in pipeline.steps.values()]
    groups = [(group.name, group.chain, group.after, group.before) for group in pipeline.groups.values()]
    reply = services.cache.obtain_quietly(key_of(["order", services.identity_key, steps, groups]), make)
    return msgspec.json.decode(reply.blobs[reply.result.files["order"]], type=list[str])


def check_steps(graph: Graph, services: Services) -> None:
    """Raises ConfigError. The shipped pipelines are checked by our tests, unless the bindings are not ours."""
    steps: dict[str, tuple[Action, Step]] = {}
    for pipeline, plan in dict.fromkeys((target.kernel.pipeline, target.plan) for target in graph.targets):
        if services.toolchain.chosen.bindings or not pipeline.is_shipped:
            for action in (action for stage in plan.stages for action in stage.actions):
                steps.setdefault(key_of(action), (action, pipeline.steps[action.name]))
    if steps:
        key = key_of(["check", services.identity_key, list(steps)])
        services.cache.obtain_quietly(key, lambda: validate(list(steps.values()), services))


def validate(steps: Sequence[tuple[Action, Step]], services: Services) -> Reply[Verdict]:
    """A problem is raised, not returned, so that no cache keeps it: its cause may be a package that is missing."""
    try:
        reply = services.run(ValidateJob(tuple(action for action, _ in steps)))
    except JobFailed as error:
        if error.failure.cause == "bug" or services.options.cluster:
            raise
        raise ConfigError(f"cannot check the pipeline's steps: {error.diagnostics[0].message}") from None
    if reply.result.problems:
        position, problem = min(reply.result.problems.items())
        origins = steps[position][1].origins
        spelled = {name.replace("_", "-"): origin for name, origin in origins.items()}
        raise spelled.get(problem.key.replace("_", "-"), origins[""] / problem.key).error(problem.cause)
    return reply
