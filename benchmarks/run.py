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
from kernels import CHIPS, fir_source, source
from projects import Ours, Peer, timed

import rocdl_build

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from servers import dask_cluster, s3_server

KERNELS, LARGE = 24, 7
PAIRS = KERNELS * len(CHIPS)
EDITED = {"a large kernel": LARGE, "a small kernel": 0}
SLOW = ("cluster", "scale", "sources", "memory")


def job_seconds(ours):
    """Worker time in the last cold build, for each worker: in all jobs, and in those of the back end."""
    entries = [msgspec.msgpack.decode(path.read_bytes()[32:]) for path in ours.folder.glob("cache/v1/*/*")]
    back_end = [entry for entry in entries if entry["result"]["kind"] == "compiled"]
    return sum(entry["seconds"] for entry in entries) / 2, sum(entry["seconds"] for entry in back_end) / 2


def cold_round(ours, peer, times, suffix=""):
    """Each case runs ours and the peer back to back, so that both see the same machine."""
    ours.remove("build", "cache")
    peer.remove("build")
    theirs, own = peer.build(), ours.build(runs=PAIRS)
    times[f"cold{suffix}"].append((own, theirs))
    all_jobs, back_end = job_seconds(ours)
    times[f"cold{suffix}, against our own time in the back end"].append((own, back_end))
    times[f"cold{suffix}, only the workers' jobs, against the back end"].append((all_jobs, back_end))
    ours.remove("build")
    times[f"no outputs, warm cache{suffix}"].append((ours.build(runs=0), theirs))
    return theirs


def edit_round(ours, peer, times, kernels):
    for name, number in kernels.items():
        ours.edit_line(number)
        peer.edit_line(number)
        times[f"one line edited in {name}"].append((ours.build(runs=len(CHIPS)), peer.build()))


def quiet_round(ours, peer, times):
    ours.add_comment(LARGE)
    peer.add_comment(LARGE)
    times["a comment edited in a large kernel"].append((ours.build(runs=0), peer.build()))
    for _ in range(5):
        quiet = ours.build(runs=0)
        times["nothing changed"].append((quiet, peer.build()))
        importing = timed([sys.executable, "-c", "import doit.doit_cmd"], ours.folder)
        times["nothing changed, against importing doit"].append((quiet, importing))


def resident_edits(ours, peer, times, kernels, rounds):
    """From the save to `build` returning. The first edit only warms the workers."""
    with ours.watched() as (_, wait):
        for turn in range(rounds + 1):
            for name, number in kernels.items():
                before, started = ours.code_objects(number), time.perf_counter()
                ours.edit_line(number)
                seconds = time.perf_counter() - started + ours.build()
                assert before.isdisjoint(ours.code_objects(number))
                wait()
                peer.edit_line(number)
                theirs = peer.build()
                if turn:
                    times[f"resident: one line edited in {name}"].append((seconds, theirs))


def resident_quiet(ours, times, rounds):
    with ours.watched():
        for _ in range(5 * rounds):
            pair = ours.build(runs=0), timed([sys.executable, "-c", "pass"], ours.folder)
            times["resident: nothing changed, against python -c pass"].append(pair)


def process_tree(pid):
    children = [child for path in Path(f"/proc/{pid}").glob("task/*/children") for child in path.read_text().split()]
    return [pid, *(each for child in children for each in process_tree(child))]


def share_of_memory(pid):
    """In MB. A page that forks share is divided among them."""
    return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1024


def resident_memory(folder):
    """Each of 1,000 saves gives new code for two chips."""
    ours = Ours(folder / "lasting", 4, source, ["gfx942", "gfx1100"])
    with ours.watched() as (watch, wait):
        for rebuild in range(1, 1001):
            ours.edit_line(rebuild % 4)
            wait()
            if rebuild % 100 == 0:
                own, *others = map(share_of_memory, process_tree(watch.pid))
                print(f"After {rebuild} rebuilds: the watch {own:.0f} MB, its workers {sum(others):.0f} MB", flush=True)


def many_sources(folder, times):
    """The sources are alike, so that building all of them takes little compiling."""
    projects = [Ours(folder / f"of-{count}", count, lambda _: source(0)) for count in (2000, KERNELS)]
    for state in ("an empty folder", "a full folder"):
        for project in projects:
            project.edit_line(0)
        pair = [project.build("--kernel", "k0", runs=len(CHIPS)) for project in projects]
        times[f"--kernel after an edit, in {state}: 2,000 sources against 24"].append(pair)
        for project in projects:
            project.build()


def peak_megabytes(process):
    """Polls the high-water mark of the build and of every process below it."""
    peaks = {}
    while process.poll() is None:
        with contextlib.suppress(OSError, IndexError):
            for pid in process_tree(process.pid):
                peaks[pid] = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
        time.sleep(0.5)
    assert process.returncode == 0
    return peaks[process.pid], max(peaks.values())


def scale_up(folder, ours, times):
    large = Ours(folder / "large", 10 * KERNELS, source)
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


def vectorised(folder, times, cold_rounds, rounds):
    ours, peer = Ours(folder / "our-filters", KERNELS, fir_source), Peer(folder / "peer-filters", KERNELS, fir_source)
    for _ in range(cold_rounds):
        cold_round(ours, peer, times, ", filters")
    for _ in range(rounds):
        edit_round(ours, peer, times, {"a filter": 0})
    resident_edits(ours, peer, times, {"a filter": 0}, rounds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--skip", nargs="*", default=[], choices=["filters", "s3", *SLOW])
    parser.add_argument(
        "--quick", action="store_true", help=f"build the filters cold only once; skip {', '.join(SLOW)}"
    )
    arguments = parser.parse_args()
    rounds, skipped = arguments.rounds, {*arguments.skip, *(SLOW if arguments.quick else ())}
    # pip does this for a normal install, and not for an editable one.
    compileall.compile_dir(Path(rocdl_build.__file__).parent, quiet=1)
    times = collections.defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        folder, colds = Path(scratch), []
        ours, peer = Ours(folder / "ours", KERNELS, source), Peer(folder / "peer", KERNELS, source)
        for _ in range(rounds):
            colds.append(cold_round(ours, peer, times))
            edit_round(ours, peer, times, EDITED)
            quiet_round(ours, peer, times)
        resident_edits(ours, peer, times, EDITED, rounds)
        resident_quiet(ours, times, rounds)
        further = {
            "filters": lambda: vectorised(folder, times, 1 if arguments.quick else rounds, rounds),
            "s3": lambda: shared_cache(folder, ours, colds, times),
            "cluster": lambda: scheduler_overhead(folder, ours, times),
            "scale": lambda: scale_up(folder, ours, times),
            "sources": lambda: many_sources(folder, times),
            "memory": lambda: resident_memory(folder),
        }
        for name, measure in further.items():
            if name not in skipped:
                measure()
    print("| Case | Ours (s) | Other (s) | Ratio | Range |\n|---|---|---|---|---|")
    for name, pairs in times.items():
        own, other = (statistics.median(side) for side in zip(*pairs, strict=True))
        ratios = [a / b for a, b in pairs]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"| {name} | {own:.2f} | {other:.2f} | {statistics.median(ratios):.2f} | {spread} |")


if __name__ == "__main__":
    main()
