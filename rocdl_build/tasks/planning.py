"""Plans a project and has MLIR check its steps, with both results cached so that a quiet build needs neither."""

from rocdl_build.cache.keys import key_of
from rocdl_build.errors import BuildError, ConfigError
from rocdl_build.jobs import Job, Reply
from rocdl_build.plan.matrix import Matrix, plan_matrix
from rocdl_build.plan.stages import Action
from rocdl_build.spec.pipeline import Pipeline, Step
from rocdl_build.tasks.engine import Engine


def checked_matrix(engine: Engine) -> Matrix:
    def order(pipeline: Pipeline) -> list[str]:
        def compute() -> Reply:
            if engine.cache.remote is None:
                engine.pool.warm_up()  # the cache is cold, and MLIR can load while networkx does
            from rocdl_build.plan.order import order_steps

            return Reply({"order": order_steps(pipeline)})

        edges = [(step.name, step.after, step.before, step.added) for step in pipeline.steps.values()]
        return list(engine.cache.obtain_quietly(engine.key("order", edges), compute).facts["order"])

    matrix = plan_matrix(engine.project.kernels, order)
    steps: dict[str, tuple[Action, Step]] = {}
    for pipeline, plans in dict.fromkeys((kernel.pipeline, plans) for kernel, plans in matrix.items()):
        for action in (action for plan in plans for stage in plan.stages for action in stage.actions):
            steps.setdefault(key_of(action), (action, pipeline.steps[action.name]))
    validate(engine, list(steps.values()))
    return matrix


def validate(engine: Engine, steps: list[tuple[Action, Step]]) -> None:
    job = Job("validate", {"actions": [action for action, _ in steps]})
    reply = engine.cache.obtain_quietly(engine.key(job.kind, job.params), lambda: engine.run(job))
    if reply.failed:
        raise BuildError(reply.diagnostics) if engine.options.cluster else ConfigError(reply.diagnostics[0].message)
    if "problem" in reply.facts:
        index, key, cause = reply.facts["problem"]
        origins = steps[index][1].origins
        spelled = {name.replace("_", "-"): origin for name, origin in origins.items()}
        raise spelled.get(key, origins[""] / key).error(cause)
