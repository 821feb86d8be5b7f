"""`load_kernels`: from a build folder, or from a copy of its manifest and bundles, to kernels that can be run."""

import atexit
import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from rocdl_build.artifacts import layout
from rocdl_build.artifacts.bundle import read_bundle
from rocdl_build.artifacts.manifest import KernelRecord, Manifest, ModuleRecord, read_manifest
from rocdl_build.digests import digest
from rocdl_build.errors import ConfigError, unknown
from rocdl_build.files import located, read_limited, shown
from rocdl_build.protocol import STEP_LIMIT, Job, Reply, Runnable, RunSettings, gpu_environment
from rocdl_build.runtime.device import R
from rocdl_build.runtime.kernels import Kernels
from rocdl_build.spec import chips
from rocdl_build.spec.formats import ToolchainTable
from rocdl_build.spec.libraries import mlir_libraries
from rocdl_build.spec.origin import Origin, flag
from rocdl_build.spec.project import MANIFEST_FILE
from rocdl_build.spec.toolchain import find_toolchain

if TYPE_CHECKING:
    from rocdl_build.executors.local import LocalExecutor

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
    """Loads one kernel or variant from a build folder. Without `chip`, a GPU picks its own. Raises ConfigError."""
    if on not in ("sim", "gpu"):
        raise ConfigError(f'on is "sim" or "gpu", not {on!r}')
    settings = RunSettings(on, checks, step_limit, gpu_environment())
    runnable = read_runnable(located(Path(folder)), kernel, chip, on)
    if on == "sim":
        _executor().warm_up()  # so that MLIR loads while the simulator does
    return Kernels(runnable, settings, _run_job)


def read_runnable(folder: Path, kernel: str, chip: str | None, on: str = "sim") -> Runnable:
    """For a GPU, a folder with no IR gives a Runnable with none."""
    if not (folder / MANIFEST_FILE).is_file():
        raise ConfigError("there is no build here; run `rocdl-build build`", shown(folder))
    manifest = read_manifest(folder / MANIFEST_FILE)
    if kernel not in manifest.kernels:
        variants = [name for name in manifest.kernels if name.startswith(f"{kernel}.")]
        choose = f"'{kernel}' has variants; name one of {', '.join(variants)}"
        raise ConfigError(choose if variants else unknown("kernel", kernel, manifest.kernels), shown(folder))
    target = _target(kernel, manifest.kernels[kernel], chip, on)
    record, home = manifest.kernels[kernel].targets[target.id], f"{kernel}/{target.folder}"
    made_from = manifest.kernels[kernel].made_from(kernel, target.id)
    last_stage = [name for name in manifest.outputs if os.path.dirname(name) == home and name.endswith(".mlir")][-1]
    device_ir, places = layout.device_ir_file(home), layout.places_file(made_from.folder)
    lacking = [name for name in (device_ir, places, last_stage) if not (folder / name).is_file()]
    if lacking and on == "sim":
        raise ConfigError(
            f"the simulator runs IR, and this folder lacks {', '.join(lacking)}; build into it again, or copy "
            'those too. A manifest and bundles are enough only for on="gpu"',
            shown(folder),
        )
    return Runnable(
        source=made_from.source.name,
        target=target.id,
        record=record,
        code_objects={
            name: _code_object(folder, f"{kernel}/{name}.hipfb", module, manifest)
            for name, module in record.modules.items()
        },
        device_ir=b"" if lacking else read_limited(folder / device_ir, _LARGEST),
        host_ir=b"" if lacking else _output(folder, last_stage, manifest),
        places=b"{}" if lacking else read_limited(folder / places, _LARGEST),
        libraries=tuple(map(str, mlir_libraries(Path(file.name) for file in made_from.link))),
    )


def _target(kernel: str, record: KernelRecord, chip: str | None, on: str) -> chips.Target:
    if not record.targets:
        raise ConfigError(f"'{kernel}' failed to build, or was not part of the last build")
    built = chips.select_targets(record.targets, Origin(None))
    matching = [target for target in built if chip is None or chips.matches(target, *chips.matcher(chip, flag("chip")))]
    if len(matching) > 1 and on == "gpu":
        from rocdl_build.runtime.hip import target_for_device

        by_id = {target.id: target for target in matching}
        return by_id[target_for_device(list(by_id))]
    if len(matching) != 1:
        raise ConfigError(
            f"chip must select one of the targets of '{kernel}' ({', '.join(record.targets)}), not {chip!r}"
        )
    return matching[0]


def _code_object(folder: Path, bundle: str, module: ModuleRecord, manifest: Manifest) -> bytes:
    if (folder / module.path).is_file() or bundle not in manifest.outputs:
        return _output(folder, module.path, manifest)
    entries = read_bundle(_output(folder, bundle, manifest)).values()
    if (found := next((entry for entry in entries if digest(entry) == module.sha256), None)) is None:
        raise ConfigError(f"the bundle lacks the manifest's {module.path}; build again", shown(folder / bundle))
    return found


def _output(folder: Path, name: str, manifest: Manifest) -> bytes:
    data = read_limited(folder / name, _LARGEST)
    if digest(data) != manifest.outputs.get(name):
        raise ConfigError("the file differs from the manifest; build again", shown(folder / name))
    return data


@functools.cache
def _executor() -> "LocalExecutor":
    """One worker for as long as this process lives, so that MLIR is loaded once and never into the caller."""
    from rocdl_build.executors.local import LocalExecutor

    executor = LocalExecutor(find_toolchain(ToolchainTable(), Path.cwd(), Origin(None)), 1)
    atexit.register(executor.close)
    return executor


def _run_job(job: Job[R], /) -> Reply[R]:
    from rocdl_build.executors.executor import run_on

    return run_on(_executor(), job, _NO_HURRY)
