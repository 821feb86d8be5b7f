"""Chooses a device that can run a target, and a target for a device."""

from collections.abc import Sequence

from rocdl_build.errors import ConfigError
from rocdl_build.runtime.hip.api import Hip, HipError
from rocdl_build.runtime.hip.library import load_hip
from rocdl_build.spec.chips import chip_table


def target_for_device(targets: Sequence[str]) -> str:
    """The closest fit for the thread's current device, or else for the first that any fits. Raises ConfigError."""
    devices = _devices(load_hip())
    for device in devices.values():
        if fitting := [target for target in targets if not mismatch(target, device)]:
            return max(fitting, key=lambda target: (target.split(":")[0] == device.split(":")[0], target.count(":")))
    found = "; ".join(f"device {ordinal} is {device}" for ordinal, device in sorted(devices.items()))
    raise ConfigError(f"no GPU here can run code for any of {', '.join(targets)}: {found}")


def choose_device(hip: Hip, target: str) -> int:
    """The first that will do. Raises ConfigError."""
    reasons = []
    for ordinal, device in sorted(_devices(hip).items()):
        if not (reason := mismatch(target, device)):
            return ordinal
        reasons.append(f"device {ordinal} is {device}, {reason}")
    raise ConfigError(f"no GPU here can run code for {target}: {'; '.join(reasons)}")


def _devices(hip: Hip) -> dict[int, str]:
    """Their target IDs, with the thread's current device first."""
    advice = "check the amdgpu driver, your access to /dev/kfd, and HIP_VISIBLE_DEVICES"
    try:
        devices, current = hip.device_targets(), hip.get("hipGetDevice")
    except HipError as error:
        raise ConfigError(f"the HIP runtime finds no GPU: {error}; {advice}") from None
    if not devices:
        raise ConfigError(f"the HIP runtime finds no GPU; {advice}")
    return dict(sorted(enumerate(devices), key=lambda entry: entry[0] != current))


def mismatch(target: str, device: str) -> str | None:
    chip, *switches = target.split(":")
    device_chip, *device_switches = device.split(":")
    known = chip_table().get(device_chip)
    if chip != device_chip and not (known and known.generic == chip):
        return f"which {chip} does not cover" if chip_table()[chip].is_generic else "another chip"
    if lacking := [switch for switch in switches if switch not in device_switches]:
        return f"and the code needs {' and '.join(lacking)}"
    return None
