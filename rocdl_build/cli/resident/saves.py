"""Hears of saves. It only says when to look: what has changed is found by reading the files."""

import os
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

import watchfiles

from rocdl_build.stamps import stamp_of

# Editors save in several steps, so a save is over when there has been no event for this long.
_QUIET_MS = 50
_LONGEST_MS = 300


class Saves:
    def __init__(self, heard: Callable[[], None]) -> None:
        self._heard = heard
        self._folders: dict[str, int] = {}
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []
        # Why the system would not watch the folders.
        self.problem = ""

    def follow(self, files: Iterable[Path], root: Path) -> None:
        """It watches folders, since a file that is saved by renaming is a new file."""
        names = {os.path.dirname(name) for path in files for name in (str(path), os.path.realpath(path))}
        names |= {str(above) for name in names for above in Path(name).parents if above.is_relative_to(root)}
        # With their inodes, since a folder that was made anew needs a new watch.
        folders = {name: stamp[0] for name in names if (stamp := stamp_of(name))}
        if folders and folders != self._folders:
            self._stop.set()
            self._folders, self._stop = folders, threading.Event()
            thread = threading.Thread(target=self._listen, args=[list(folders), self._stop], daemon=True)
            self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
            thread.start()

    def _listen(self, folders: list[str], stop: threading.Event) -> None:
        try:
            for _ in watchfiles.watch(
                *folders, watch_filter=None, debounce=_LONGEST_MS, step=_QUIET_MS, stop_event=stop, recursive=False
            ):
                self._heard()
        except FileNotFoundError:
            self._heard()
        except (OSError, RuntimeError, ValueError) as error:
            self.problem = str(error)

    def close(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()
