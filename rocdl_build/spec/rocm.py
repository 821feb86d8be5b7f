"""Which ROCm an output needs, and what a project's oldest ROCm allows."""

import fnmatch
import functools
import re
from typing import Any

import msgspec

from rocdl_build.spec import shipped
from rocdl_build.spec.options import Setting, as_text
from rocdl_build.spec.origin import Origin

OLDEST_ROCM = "oldest-rocm"


def facts() -> dict[str, Any]:
    return shipped.table("data/rocm")


def _number(release: str) -> tuple[int, ...]:
    return tuple(map(int, release.split(".")))


@functools.cache
def _release_for(chip: str) -> str | None:
    chips: dict[str, list[str]] = facts()["chips"]
    return next((each for each, globs in chips.items() if any(fnmatch.fnmatchcase(chip, one) for one in globs)), None)


@functools.cache
def needed(chip: str, abi: int, is_compressed: bool) -> str | None:
    """None if no release is known to load it."""
    if (for_chip := _release_for(chip)) is None or str(abi) not in facts()["abi"]:
        return None
    releases: list[str] = [for_chip, facts()["abi"][str(abi)], facts()["compression" if is_compressed else "first"]]
    return max(releases, key=_number)


class OldestRocm(msgspec.Struct, frozen=True):
    release: str
    origin: Origin

    @classmethod
    def of(cls, setting: Setting) -> "OldestRocm | None":
        release, origin = as_text(setting.value), setting.origin
        if not release:
            return None
        if not re.fullmatch(r"\d{1,4}(\.\d{1,4}){1,2}", release):
            raise origin.error(f'{OLDEST_ROCM} is a release such as "6.1"; got {setting.value!r}')
        if _number(release) < _number(facts()["first"]):
            raise origin.error(f"nothing is known of what ROCm loads before {facts()['first']}")
        return cls(release, origin)

    def has(self, release: str) -> bool:
        return _number(release) <= _number(self.release)

    def require(self, what: str, release: str, way_out: str) -> None:
        if not self.has(release):
            raise self.origin.error(f"{what} needs ROCm {release}, and {OLDEST_ROCM} is {self.release}; {way_out}")

    def check_chip(self, chip: str) -> None:
        way_out = f"leave it out, or set another {OLDEST_ROCM} under [chip.{chip}]"
        if (release := _release_for(chip)) is None:
            raise self.origin.error(f'no ROCm release is known to load {chip}; {way_out} ("" is none)')
        self.require(chip, release, way_out)

    def check_compression(self) -> None:
        self.require("a compressed bundle", facts()["compression"], "turn `compress` off")

    def abi(self, wanted: str, is_default: bool) -> str:
        """A default gives way to the newest version that this release loads."""
        releases: dict[str, str] = facts()["abi"]
        if wanted not in releases or self.has(releases[wanted]):
            return wanted
        newest = max(abi for abi, release in releases.items() if self.has(release))
        if not is_default:
            self.require(f"abi = {wanted}", releases[wanted], f"leave `abi` unset, or set it to {newest}")
        return newest
