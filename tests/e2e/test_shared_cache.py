"""Remote caches and shards."""

import shutil
import signal
import socket
import subprocess
import threading

import msgspec
import pytest
from servers import HOST, SECRET, http_store, s3_server
from support import COMMAND, Workspace, scale, tool, tree

import rocdl_build
from rocdl_build.cache.store import seal, unseal
from rocdl_build.protocol import Files, Lowered

KERNELS = {f"k{number}": scale(f"{number}.5") for number in range(3)}


@pytest.fixture
def machine(tmp_path):
    """Builds on a machine of the given name, with its own checkout and local cache."""

    def build(name, *arguments, env=None, more=""):
        space = Workspace(tmp_path / name).project(more=more, **KERNELS)
        run = space.build(*arguments, env={"ROCDL_BUILD_CACHE": str(tmp_path / f"{name}-cache")} | (env or {}))
        run.tree = tree(space.out)
        return run

    return build


@pytest.fixture
def s3(tmp_path):
    tool("weed")
    with s3_server(tmp_path / "s3") as server:
        yield server


def test_a_folder_as_the_shared_cache(machine, tmp_path):
    url = f"file://{tmp_path}/shared"
    assert machine("reader", "--remote-cache", url, "--remote-read-only").runs == 6
    assert not (tmp_path / "shared").exists()
    # This machine has everything already, and must still fill the cache.
    filled = machine("reader", env={"ROCDL_BUILD_REMOTE_CACHE": url})
    assert filled.runs == 0 and filled.json["remote_uploads"] > 0
    fresh = machine("fresh", more='[cache]\nremote = "../shared"\nread-only = true')
    assert fresh.runs == 0 and fresh.tree == filled.tree and "warning" not in fresh.err


def test_damaged_and_swapped_entries_cost_one_warning(machine, tmp_path):
    good = machine("first", "--remote-cache", tmp_path / "shared")
    entries = sorted((tmp_path / "shared").glob("v1/*/*"))
    for entry in entries[::2]:
        entry.write_bytes(entry.read_bytes()[:-1] + b"?")
    for entry in entries[3::2]:
        shutil.copy(entries[1], entry)
    second = machine("second", "--remote-cache", tmp_path / "shared")
    assert second.tree == good.tree and second.err.count("warning") == 1 and "damaged" in second.err


def test_whatever_was_damaged_is_replaced(machine, tmp_path):
    machine("first", "--remote-cache", tmp_path / "shared")
    entries = list((tmp_path / "shared").glob("v1/*/*"))
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:-1])
    assert "damaged" in machine("second", "--remote-cache", tmp_path / "shared").err
    assert all(unseal(entry.name, entry.read_bytes()) for entry in entries)
    third = machine("third", "--remote-cache", tmp_path / "shared")
    assert third.runs == 0 and "warning" not in third.err


def test_a_reader_who_gets_403_for_a_missing_key_keeps_the_cache(machine, s3):
    machine("writer", "--remote-cache", s3.url, "--kernel", "k1", env=s3.environment)
    reader = machine("reader", "--remote-cache", s3.url, "--remote-read-only", env=s3.environment)
    assert reader.runs == 4 and "warning" not in reader.err
    stored = s3.client.list_objects_v2(Bucket="cache", Prefix="team/")["Contents"]
    objects = {
        f"/cache/{item['Key']}": s3.client.get_object(Bucket="cache", Key=item["Key"])["Body"].read() for item in stored
    }
    with http_store(objects, missing=403) as store:
        environment = s3.environment | {"AWS_ENDPOINT_URL": store.url}
        for name, url in (("s3", s3.url), ("http", f"{store.url}/cache/team")):
            unlisted = machine(name, "--remote-cache", url, "--remote-read-only", env=environment)
            assert unlisted.runs == 4 and "warning" not in unlisted.err
        empty = machine("empty", "--remote-cache", "s3://cache/other", "--remote-read-only", env=environment)
        assert empty.runs == 6 and empty.err.count("refused every read") == 1


def test_an_http_urls_query_goes_with_each_request(machine):
    with http_store({}, query="token=hunter2") as store:
        url, environment = f"{store.url}/cache?token=hunter2", {"NO_PROXY": HOST}
        first = machine("first", "--remote-cache", url, env=environment)
        second = machine("second", "--remote-cache", url, env=environment)
    assert (first.runs, second.runs) == (6, 0) and "warning" not in first.err + second.err


def test_api_builds_leave_no_threads(space, tmp_path):
    def build(factor):
        space.project(["gfx942"], f'[cache]\nremote = "{tmp_path}/shared"', k=scale(factor))
        assert rocdl_build.load_project().build().remote_uploads > 0
        return threading.active_count()

    assert build("2.0") == build("3.0") == build("4.0")


def test_no_entry_can_write_outside_the_build_folder(machine, tmp_path):
    machine("first", "--remote-cache", tmp_path / "shared")
    for entry in (tmp_path / "shared").glob("v1/*/*"):
        reply = unseal(entry.name, entry.read_bytes())
        if isinstance(reply.result, Lowered) and reply.result.ran:
            hostile = msgspec.structs.replace(reply.result, ran=("x/../../../../escaped",), dumps=(reply.result.text,))
            reply = msgspec.structs.replace(reply, result=hostile)
        elif reply.result == Files({}):  # a pack
            reply = msgspec.structs.replace(reply, blobs={"../../escaped": b"x"})
        entry.write_bytes(seal(entry.name, reply))
    space = Workspace(tmp_path / "victim").project(**KERNELS)
    assert "leads outside the build folder" in space.build("--remote-cache", tmp_path / "shared", status=1).err
    assert not list(tmp_path.rglob("escaped*"))


def test_shards_are_disjoint_and_add_up_to_one_machines_build(machine, tmp_path):
    shards = [machine(f"shard{i}", "--shard", f"{i}/3", "--remote-cache", tmp_path / "shared") for i in (1, 2, 3)]
    parts = [name for shard in shards for name in shard.json["code_objects"]]
    assert len(parts) == len(set(parts)) == sum(shard.runs for shard in shards) == 6
    joined = machine("joined", "--remote-cache", tmp_path / "shared")
    assert joined.runs == 0 and joined.tree == machine("alone").tree
    assert machine("again", "--shard", "2/3").json["code_objects"] == shards[1].json["code_objects"]


def test_s3(machine, s3):
    first = machine("first", "--remote-cache", s3.url, env=s3.environment)
    assert (
        first.runs == 6
        and s3.client.list_objects_v2(Bucket="cache", Prefix="team/")["KeyCount"] == first.json["remote_uploads"]
    )
    second = machine("second", "--remote-cache", s3.url, "--remote-read-only", env=s3.environment)
    assert second.runs == 0 and second.tree == first.tree and "warning" not in first.err + second.err
    assert second.json["remote_hits"] == 1 + 2 * len(
        KERNELS
    )  # the order of the steps, then each kernel's input and pack
    denied = machine(
        "denied", "--remote-cache", s3.url, env=s3.environment | {"AWS_SECRET_ACCESS_KEY": f"{SECRET}-wrong"}
    )
    assert denied.tree == first.tree and denied.err.count("warning") == 1
    assert SECRET not in first.out + denied.out + denied.err and SECRET.encode() not in first.tree["manifest.json"]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["gone", "frozen"])
def test_an_s3_server_stopped_in_mid_build(space, machine, s3, monkeypatch, how):
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)
    space.project(more="[cache]\ntimeout = 3", **KERNELS)
    build = subprocess.Popen([*COMMAND, "build", "-j1", "--remote-cache", s3.url], stderr=subprocess.PIPE, text=True)
    assert build.stderr.readline().startswith("built")
    s3.process.send_signal(how)
    assert build.communicate(timeout=120)[1].count("warning: the remote cache") == 1 and build.returncode == 0
    assert tree(space.out) == machine("alone").tree


def test_a_store_that_never_answers_is_given_up_and_its_url_is_redacted(machine):
    with socket.create_server((HOST, 0)) as silent:
        url = f"http://user:hunter2@{HOST}:{silent.getsockname()[1]}/cache?token=hunter2"
        run = machine("patient", "--remote-cache", url, more="[cache]\ntimeout = 1", env={"NO_PROXY": HOST})
    assert run.runs == 6 and run.err.count("warning") == 1 and "hunter2" not in run.out + run.err


def test_an_unknown_protocol_is_misuse_whenever_it_is_first_needed(space):
    message = "rocdl-build: error: the remote cache nosuch://x has a protocol that fsspec does not know"
    assert space.project(k=scale()).build("--remote-cache", "nosuch://x", status=2).err.splitlines()[-1] == message
    space.build()
    assert space.build("--remote-cache", "nosuch://x", status=2).err.splitlines()[-1] == message
