"""The child as a new process: the job comes on standard input, and the working folder is the job's."""

import sys
from pathlib import Path

import msgspec

from rocdl_build.protocol import HostCallJob
from rocdl_build.worker import bindings


def main() -> None:
    bindings.load(sys.argv[1])
    from rocdl_build.worker.host import child, reporting  # these need the bindings

    child.run(msgspec.msgpack.decode(sys.stdin.buffer.read(), type=HostCallJob), reporting.Folder(Path.cwd()))


main()
