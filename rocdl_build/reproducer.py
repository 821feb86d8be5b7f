"""The file that a crashed job leaves, with all that `rocdl-build replay` needs to run it again."""

from pathlib import Path
from typing import Any, Literal

import msgspec

from rocdl_build.errors import ConfigError
from rocdl_build.files import read_limited, shown
from rocdl_build.protocol import AnyJob, Job, Result
from rocdl_build.spec.formats import ToolchainTable

_LARGEST = 2**31


class Reproducer(msgspec.Struct, frozen=True):
    job: AnyJob
    toolchain: ToolchainTable
    timeout: float
    version: Literal[2] = 2


def encode_reproducer(job: Job[Result], toolchain: ToolchainTable, timeout: float) -> bytes:
    assert isinstance(job, AnyJob)
    return msgspec.json.encode(Reproducer(job, toolchain, timeout))


def read_reproducer(path: Path) -> Reproducer:
    try:
        stored = msgspec.json.decode(read_limited(path, _LARGEST), type=dict[str, Any])
        if stored.get("version", 1) == 1:
            stored |= {"version": 2, "job": _from_version_1(msgspec.convert(stored.get("job"), _Version1Job))}
        return msgspec.convert(stored, Reproducer)
    except (msgspec.DecodeError, UnicodeDecodeError, KeyError, RecursionError) as error:
        raise ConfigError(f"not a reproducer that this release can read: {error}", shown(path)) from None


class _Version1Job(msgspec.Struct):
    kind: str
    params: dict[str, Any]
    # In base64, as they are in version 2.
    blobs: dict[str, str] = {}

    def blobs_below(self, prefix: str) -> dict[str, str]:
        return {name.removeprefix(prefix): data for name, data in self.blobs.items() if name.startswith(prefix)}


def _from_version_1(job: _Version1Job) -> dict[str, Any]:
    params, blobs = job.params, job.blobs
    fields: dict[str, Any] = params
    if job.kind == "parse":
        fields = {"source": blobs["source"], "frontend": params["frontend"], "keep_targets": params["keep-targets"]}
    elif job.kind == "stage":
        fields = {
            "ir": blobs["ir"],
            "actions": params["actions"],
            "binaries": job.blobs_below("binary/") if params["splice"] else None,
            "kernels": params["kernels"] if params["split"] else None,
            "is_last": params["last"],
            "dump": params["dump"],
        }
    elif job.kind == "codegen":
        libraries = list(job.blobs_below("link-").values())
        fields = {"input": params | {"module": blobs["module"], "libraries": libraries}}
        if params["listing"]:
            return fields | {"kind": "listing", "listing": params["listing"]}
    elif job.kind == "host":
        fields = {"modules": list(job.blobs_below("ir/").values()), "bundles": job.blobs_below("bundle/")}
    return fields | {"kind": job.kind}
