"""Chooses a device that can run a target."""

from rocdl_build.errors import ConfigError
from rocdl_build.runtime.hip.api import Hip, HipError
from rocdl_build.spec.chips import chip_table


def choose_device(hip: Hip, target: str) -> int:
    """The first that will do. Raises ConfigError."""
    advice = "check the amdgpu driver, your access to /dev/kfd, and HIP_VISIBLE_DEVICES"
    try:
        devices = hip.device_targets()
    except HipError as error:
        raise ConfigError(f"the HIP runtime finds no GPU: {error}; {advice}") from None
    if not devices:
        raise ConfigError(f"the HIP runtime finds no GPU; {advice}")
    reasons = []
    for ordinal, device in enumerate(devices):
        if not (reason := _mismatch(target, device)):
            return ordinal
        reasons.append(f"device {ordinal} is {device}, {reason}")
    raise ConfigError(f"no GPU here can run code for {target}: {'; '.join(reasons)}")


def _mismatch(target: str, device: str) -> str | None:
    chip, *switches = target.split(":")
    device_chip, *device_switches = device.split(":")
    known = chip_table().get(device_chip)
    if chip != device_chip and not (known and known.generic == chip):
        return f"which {chip} does not cover" if chip_table()[chip].is_generic else "another chip"
    if lacking := [switch for switch in switches if switch not in device_switches]:
        return f"and the code needs {' and '.join(lacking)}"
    return None
