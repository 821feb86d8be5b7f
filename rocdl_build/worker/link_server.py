"""Loads the pip-installed lld once and forks for each link, since loading costs far more than linking."""

import ctypes
import os
import sys


def serve(library: str) -> None:
    lld = ctypes.CDLL(library).ireeCompilerRunLldMain
    # Opened for both directions, so that neither pipe blocks on opening or ever reports its end.
    requests = os.fdopen(os.open("link.request", os.O_RDWR), "rb")
    statuses = os.open("link.status", os.O_RDWR)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # the end of its output says that it is ready
    while True:
        words = [b"lld", b"-flavor", b"gnu", b"--threads=1", *(line[:-1] for line in iter(requests.readline, b"\n"))]
        if (child := os.fork()) == 0:
            os._exit(lld(len(words), (ctypes.c_char_p * (len(words) + 1))(*words, None)))
        os.write(statuses, b"1\n" if os.waitpid(child, 0)[1] else b"0\n")


if __name__ == "__main__":
    serve(sys.argv[1])
