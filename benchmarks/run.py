"""Times rocdl-build beside Ninja and mlir-opt-22, and prints the tables of docs/benchmark.md."""

import argparse
import collections
import compileall
import contextlib
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec
from kernels import CHIPS
from projects import Ours, Peer, timed

import rocdl_build

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from servers import dask_cluster, s3_server

KERNELS, LARGE = 24, 7
PAIRS = KERNELS * len(CHIPS)


def edit(projects, number, change):
    for project in projects:
        project.path(number).write_text(change(project.path(number).read_text()))


def back_end_seconds(ours):
    """Worker time in the back-end jobs of the last cold build: LLVM, the linker and the ELF checks."""
    entries = [msgspec.msgpack.decode(path.read_bytes()[32:]) for path in ours.folder.glob("cache/v1/*/*")]
    return sum(entry["seconds"] for entry in entries if entry["result"]["kind"] == "compiled")


def one_round(ours, peer, number, times):
    """Each case runs ours and the peer back to back, so that both see the same machine."""
    ours.remove("build", "cache")
    peer.remove("build")
    cold = peer.build()
    times["cold"].append((ours.build(runs=PAIRS), cold))
    times["cold, against our own time in the back end"].append((times["cold"][-1][0], back_end_seconds(ours) / 2))
    ours.remove("build")
    times["no outputs, warm cache"].append((ours.build(runs=0), cold))
    edit([ours, peer], LARGE, lambda text: f"// comment {number}\n{text}")
    times["a comment edited in a large kernel"].append((ours.build(runs=0), peer.build()))
    for name, kernel in (("large", LARGE), ("small", 0)):
        edit([ours, peer], kernel, lambda text: text.replace("%stride = arith.constant ", "%stride = arith.constant 1"))
        times[f"one line edited in a {name} kernel"].append((ours.build(runs=len(CHIPS)), peer.build()))
    for _ in range(5):
        quiet = ours.build(runs=0)
        times["nothing changed"].append((quiet, peer.build()))
        importing = timed([sys.executable, "-c", "import doit.doit_cmd"], ours.folder)
        times["nothing changed, against importing doit"].append((quiet, importing))
    return cold


def peak_megabytes(process):
    """Polls the high-water mark of the build and of every process below it."""
    peaks = {}
    while process.poll() is None:
        waiting = [process.pid]
        while waiting:
            with contextlib.suppress(OSError, IndexError):
                folder = Path(f"/proc/{waiting.pop()}")
                peaks[folder] = int((folder / "status").read_text().split("VmHWM:")[1].split()[0]) / 1024
                waiting += [pid for path in folder.glob("task/*/children") for pid in path.read_text().split()]
        time.sleep(0.5)
    assert process.returncode == 0
    return peaks[Path(f"/proc/{process.pid}")], max(peaks.values())


def scale_up(folder, ours, times):
    large = Ours(folder / "large", 10 * KERNELS)
    ours.remove("build", "cache")
    before = ours.build(runs=PAIRS)
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    own, peak = peak_megabytes(
        subprocess.Popen(large.command, cwd=large.folder, env=os.environ | large.environment, **quiet)
    )
    seconds = time.perf_counter() - started
    ours.remove("build", "cache")
    times["ten times the kernels, cold, against our own"].append((seconds, (before + ours.build(runs=PAIRS)) / 2))
    for _ in range(3):
        times["ten times the kernels, nothing changed, against our own"].append(
            (large.build(runs=0), ours.build(runs=0))
        )
    print(f"With ten times the kernels: the build process {own:.0f} MB, the largest process {peak:.0f} MB")


def shared_cache(folder, ours, colds, times):
    with s3_server(folder / "s3") as server:
        ours.environment |= server.environment
        ours.build("--remote-cache", server.url)
        for cold in colds:
            ours.remove("build", "cache")
            times["fresh checkout, warm S3 cache"].append((ours.build("--remote-cache", server.url, runs=0), cold))


def scheduler_overhead(folder, ours, times):
    """Empty jobs, so that all of the time is the way there and back; then a real build."""
    from distributed import Client

    with dask_cluster(folder / "dask", workers=2) as cluster, Client(cluster.address) as client:
        payload, count = os.urandom(20_000), 300
        numbers = itertools.count()

        def job():
            return client.submit(len, payload + str(next(numbers)).encode(), pure=False)

        job().result()
        started = time.perf_counter()
        for _ in range(count):
            job().result()
        latency = (time.perf_counter() - started) / count
        started = time.perf_counter()
        client.gather([job() for _ in range(count)])
        each = (time.perf_counter() - started) / count
        ours.remove("build", "cache")
        remote = ours.build("--cluster", cluster.address, runs=PAIRS)
    ours.remove("build", "cache")
    times["cold on two Dask workers, against our own"].append((remote, ours.build(runs=PAIRS)))
    print(
        f"Dask, for each job of 20 kB: {latency * 1000:.1f} ms there and back, {each * 1000:.1f} ms when many overlap"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--skip", nargs="*", default=[], choices=["scale", "s3", "cluster"])
    arguments = parser.parse_args()
    # pip does this for a normal install, and not for an editable one.
    compileall.compile_dir(Path(rocdl_build.__file__).parent, quiet=1)
    times = collections.defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        ours, peer = Ours(folder / "ours", KERNELS), Peer(folder / "peer", KERNELS)
        colds = [one_round(ours, peer, number, times) for number in range(arguments.rounds)]
        if "s3" not in arguments.skip:
            shared_cache(folder, ours, colds, times)
        if "cluster" not in arguments.skip:
            scheduler_overhead(folder, ours, times)
        if "scale" not in arguments.skip:
            scale_up(folder, ours, times)
    print("| Case | Ours (s) | Other (s) | Ratio | Range |\n|---|---|---|---|---|")
    for name, pairs in times.items():
        own, other = (statistics.median(side) for side in zip(*pairs, strict=True))
        ratios = [a / b for a, b in pairs]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"| {name} | {own:.2f} | {other:.2f} | {statistics.median(ratios):.2f} | {spread} |")


if __name__ == "__main__":
    main()
