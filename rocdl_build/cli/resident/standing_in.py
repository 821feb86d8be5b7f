"""Makes this process look as the caller's does, for as long as it builds for the caller."""

import contextlib
import io
import os
from collections.abc import Iterator, Mapping

from rocdl_build.cli.resident.door import Caller


class _Relay(io.TextIOBase):
    """The caller's standard error."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return self._caller.request.encoding

    def isatty(self) -> bool:
        return self._caller.request.is_terminal

    def write(self, text: str) -> int:
        self._caller.tell(text)
        return len(text)


@contextlib.contextmanager
def standing_in(caller: Caller) -> Iterator[io.StringIO]:
    """Gives the standard output. Raises OSError if the caller's working folder is gone."""
    request, output = caller.request, io.StringIO()
    with contextlib.ExitStack() as undo:
        undo.callback(os.chdir, os.getcwd())
        os.chdir(request.folder)
        undo.callback(os.umask, os.umask(request.umask))
        undo.callback(_set_environment, dict(os.environ))
        _set_environment(request.environment)
        undo.enter_context(contextlib.redirect_stdout(output))
        undo.enter_context(contextlib.redirect_stderr(_Relay(caller)))
        yield output


def _set_environment(wanted: Mapping[str, str]) -> None:
    for name in os.environ.keys() - wanted.keys():
        del os.environ[name]
    os.environ.update({name: value for name, value in wanted.items() if name and os.environ.get(name) != value})
