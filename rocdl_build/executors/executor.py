"""What every executor is, and how a job is run on one."""

from collections.abc import Callable
from typing import Protocol, TypeVar, cast

from rocdl_build.protocol import Answer, Failure, Job, JobFailed, Reply, Result

R = TypeVar("R", bound=Result)


class Executor(Protocol):
    # How many jobs it can run at once.
    size: int

    def warm_up(self) -> None:
        """Gets ready for jobs that are about to come."""

    def answer(self, job: Job[Result], timeout: float) -> Answer:
        """Any thread may call it. Raises ConfigError if this machine cannot run jobs."""

    def drop(self, is_useless: Callable[[Job[Result]], bool]) -> None:
        """Starts no further job, and may stop the useless ones among those that run. Any thread may call it."""

    def take_warnings(self) -> list[str]:
        """What it has had to say since it was last asked."""

    def close(self) -> None:
        """Stops its jobs and frees its workers."""


def run_on(executor: Executor, job: Job[R], timeout: float) -> Reply[R]:
    """Raises JobFailed."""
    answer = executor.answer(job, timeout)
    if isinstance(answer, Failure):
        raise JobFailed(answer, job)
    return cast(Reply[R], answer)
