"""`load_kernels`: from a build folder to kernels that can be run."""

import atexit
import functools
import os
from pathlib import Path
from typing import Literal

from rocdl_build import executors
from rocdl_build.artifacts import layout
from rocdl_build.artifacts.manifest import KernelRecord, Manifest, read_manifest
from rocdl_build.digests import digest
from rocdl_build.errors import ConfigError, unknown
from rocdl_build.executors import R
from rocdl_build.executors.local import LocalExecutor
from rocdl_build.files import located, read_limited, shown
from rocdl_build.protocol import STEP_LIMIT, Job, Reply, Runnable, RunSettings, gpu_environment
from rocdl_build.runtime.kernels import Kernels
from rocdl_build.spec import chips
from rocdl_build.spec.formats import ToolchainTable
from rocdl_build.spec.libraries import mlir_libraries
from rocdl_build.spec.origin import Origin, flag
from rocdl_build.spec.project import MANIFEST_FILE
from rocdl_build.spec.toolchain import find_toolchain

_LARGEST = 2**31
# The caller has its own idea of how long a test may take.
_NO_HURRY = 86400.0


def load_kernels(
    folder: str | os.PathLike[str],
    kernel: str,
    *,
    chip: str | None = None,
    on: Literal["sim", "gpu"] = "sim",
    checks: bool = True,
    step_limit: int = STEP_LIMIT,
) -> Kernels:
    """Loads one kernel, or one variant, from a build folder. `chip` is needed if it has several. Raises ConfigError."""
    if on not in ("sim", "gpu"):
        raise ConfigError(f'on is "sim" or "gpu", not {on!r}')
    settings = RunSettings(on, checks, step_limit, gpu_environment())
    runnable = read_runnable(located(Path(folder)), kernel, chip)
    if on == "sim":
        _executor().warm_up()  # so that MLIR loads while the simulator does
    return Kernels(runnable, settings, _run_job)


def read_runnable(folder: Path, kernel: str, chip: str | None) -> Runnable:
    if not (folder / MANIFEST_FILE).is_file():
        raise ConfigError("there is no build here; run `rocdl-build build`", shown(folder))
    manifest = read_manifest(folder / MANIFEST_FILE)
    if kernel not in manifest.kernels:
        variants = [name for name in manifest.kernels if name.startswith(f"{kernel}.")]
        choose = f"'{kernel}' has variants; name one of {', '.join(variants)}"
        raise ConfigError(choose if variants else unknown("kernel", kernel, manifest.kernels), shown(folder))
    target = _target(kernel, manifest.kernels[kernel], chip)
    record, home = manifest.kernels[kernel].targets[target.id], f"{kernel}/{target.folder}"
    if not (folder / layout.device_ir_file(home)).is_file():
        raise ConfigError(
            f"{layout.STATE_FOLDER} lacks what running needs; build into this folder again", shown(folder)
        )
    last_stage = [name for name in manifest.outputs if os.path.dirname(name) == home and name.endswith(".mlir")][-1]
    made_from = manifest.kernels[kernel].made_from(kernel, target.id)
    return Runnable(
        source=made_from.source.name,
        target=target.id,
        record=record,
        code_objects={name: _output(folder, module.path, manifest) for name, module in record.modules.items()},
        device_ir=read_limited(folder / layout.device_ir_file(home), _LARGEST),
        host_ir=_output(folder, last_stage, manifest),
        places=read_limited(folder / layout.places_file(made_from.folder), _LARGEST),
        libraries=tuple(map(str, mlir_libraries(Path(file.name) for file in made_from.link))),
    )


def _target(kernel: str, record: KernelRecord, chip: str | None) -> chips.Target:
    if not record.targets:
        raise ConfigError(f"'{kernel}' failed to build, or was not part of the last build")
    built = chips.select_targets(record.targets, Origin(None))
    matching = [target for target in built if chip is None or chips.matches(target, *chips.matcher(chip, flag("chip")))]
    if len(matching) != 1:
        raise ConfigError(
            f"chip must select one of the targets of '{kernel}' ({', '.join(record.targets)}), not {chip!r}"
        )
    return matching[0]


def _output(folder: Path, name: str, manifest: Manifest) -> bytes:
    data = read_limited(folder / name, _LARGEST)
    if digest(data) != manifest.outputs.get(name):
        raise ConfigError("the file differs from the manifest; build again", shown(folder / name))
    return data


@functools.cache
def _executor() -> LocalExecutor:
    """One worker for as long as this process lives, so that MLIR is loaded once and never into the caller."""
    executor = LocalExecutor(find_toolchain(ToolchainTable(), Path.cwd(), Origin(None)), 1)
    atexit.register(executor.close)
    return executor


def _run_job(job: Job[R], /) -> Reply[R]:
    return executors.run(_executor(), job, _NO_HURRY)
