"""What stops a simulation. The interpreter adds the op's place, the block and the thread."""


class Fault(Exception):
    """A thread did something wrong. `thread` counts within the batch; None is the first active one."""

    def __init__(self, message: str, thread: int | None = None, *notes: str) -> None:
        super().__init__(message)
        self.thread, self.notes = thread, notes


class NotModelled(Exception):
    """Its text names the thing, such as "the op rocdl.s.sleep"."""
