"""Real servers on the loopback address, for the tests and the benchmark."""

import contextlib
import http.server
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

HOST = "127.0.0.1"
KEY, SECRET = "test-key", "test-secret-1234"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)
    return found


@contextlib.contextmanager
def running(command, folder, env=None):
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "log").open("a") as log:
        process = subprocess.Popen(
            command, cwd=folder, env=os.environ | (env or {}), stdout=log, stderr=log, start_new_session=True
        )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextlib.contextmanager
def s3_server(folder):
    """SeaweedFS, with one bucket."""
    import botocore.config
    import botocore.exceptions
    import botocore.session

    names = [f"{part}.port{suffix}" for part in ("master", "volume", "filer", "s3") for suffix in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    folder.mkdir(parents=True)
    identity = {
        "name": "test",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    command = [shutil.which("weed"), "server", "-dir=.", f"-ip={HOST}", f"-ip.bind={HOST}", "-master.telemetry=false"]
    command += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=32"]
    command += ["-volume.minFreeSpace=0", *(f"-{name}={port}" for name, port in ports.items())]
    endpoint = f"http://{HOST}:{ports['s3.port']}"
    environment = {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": HOST,
        "no_proxy": HOST,
    }
    config = botocore.config.Config(retries={"max_attempts": 0}, proxies={}, read_timeout=2)
    client = botocore.session.Session().create_client(
        "s3", "us-east-1", endpoint_url=endpoint, aws_access_key_id=KEY, aws_secret_access_key=SECRET, config=config
    )

    def takes_writes():
        assert process.poll() is None, (folder / "log").read_text()[-2000:]
        with contextlib.suppress(botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
            client.create_bucket(Bucket="cache")
        with contextlib.suppress(botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
            # A new server takes one write and then stalls while it sets up its volumes.
            return [client.put_object(Bucket="cache", Key=f"ready/{n}", Body=os.urandom(5000)) for n in range(8)]
        time.sleep(0.3)

    with running(command, folder, {"NO_PROXY": HOST, "no_proxy": HOST}) as process:
        wait_until(takes_writes)
        yield SimpleNamespace(url="s3://cache/team", environment=environment, client=client, process=process)


@contextlib.contextmanager
def dask_cluster(folder, workers):
    """A scheduler and worker processes, each with its own folder and cache."""
    from distributed import Client

    port, *spare = free_ports(12)
    address = f"tcp://{HOST}:{port}"
    with contextlib.ExitStack() as stack:

        def start(name, *arguments, env=None):
            home = folder / f"{name}-{len(spare)}"
            command = [sys.executable, "-m", f"distributed.cli.dask_{name}", *arguments, "--host", HOST]
            command += ["--no-dashboard", "--dashboard-address", f"{HOST}:{spare.pop()}"]
            return stack.enter_context(running(command, home, {"ROCDL_BUILD_CACHE": str(home / "cache")} | (env or {})))

        def add_worker(env=None):
            before = len(client.nthreads())
            process = start("worker", address, "--nthreads", "1", "--no-nanny", env=env)
            client.wait_for_workers(before + 1, timeout=90)
            return process

        scheduler = start("scheduler", "--port", str(port))
        client = stack.enter_context(Client(address, timeout=90, set_as_default=False))
        processes = [add_worker() for _ in range(workers)]
        yield SimpleNamespace(
            address=address, scheduler=scheduler, client=client, workers=processes, add_worker=add_worker
        )


@contextlib.contextmanager
def http_store(objects, missing=404, query=""):
    """Serves and stores `objects` by path. Its errors have the form of S3's."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self, status, body=b""):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        def handle_request(self):
            path, _, given = self.path.partition("?")
            if given != query:
                self.answer(400)
            elif self.command == "PUT":
                objects[path] = self.rfile.read(int(self.headers["Content-Length"]))
                self.answer(200)
            elif path in objects:
                self.answer(200, objects[path])
            else:
                self.answer(missing, b"<Error><Code>AccessDenied</Code></Error>")

        do_GET = do_HEAD = do_PUT = handle_request

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://{HOST}:{server.server_port}")
        finally:
            server.shutdown()
