"""A `rocdl-build watch` for a test."""

import contextlib
import os
import signal
import subprocess
import sys

from servers import wait_until
from support import COMMAND

# A build that cannot go on alone, so that a test knows that the watch took it.
HANDED_OVER = [
    sys.executable,
    "-c",
    "import sys; sys.modules['rocdl_build.cli.main'] = None; from rocdl_build.cli.entry import main; sys.exit(main())",
]


class Watching:
    def __init__(self, process, log):
        self.process, self._log, self._read = process, log, 0

    def until(self, words):
        """What it has printed since the last call, up to the end of the line with these words."""
        wait_until(lambda: words in self._log.read_text()[self._read :] or self.process.poll() is not None)
        text = self._log.read_text()[self._read :]
        assert words in text, text
        text = text[: text.index(words)] + text[text.index(words) :].partition("\n")[0]
        self._read += len(text)
        return text

    @contextlib.contextmanager
    def suspended(self):
        """As by Ctrl-Z, which lets it finish with the build folder first."""
        self.process.send_signal(signal.SIGTSTP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def watching(space, *arguments, env=None, command=COMMAND):
    log = space.root.parent / "watch.log"
    with log.open("w") as file:
        process = subprocess.Popen(
            [*command, "watch", *arguments], cwd=space.root, env=os.environ | (env or {}), stdout=file, stderr=file
        )
    try:
        watch = Watching(process, log)
        watch.until("watching")
        yield watch
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()
    assert "Traceback" not in log.read_text() and "internal error" not in log.read_text(), log.read_text()
