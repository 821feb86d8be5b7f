"""Refuses a launch whose constant dynamic LDS does not fit beside the static LDS of the finished code object."""

import re
from collections.abc import Sequence

from rocdl_build.artifacts.code_object import read_code_object
from rocdl_build.rewrites._launch import LDS, Launch, launches, member
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites._sizes import Sizes, check_launches
from rocdl_build.worker import ops
from rocdl_build.worker.ops import Op


class CheckLaunchLds(Rewrite, frozen=True):
    keeps_ops = True

    # Passes that fold constants.
    folding: tuple[str, ...]
    lds_bytes: int

    def triggers(self) -> Sequence[str]:
        return ("gpu.launch_func",)

    def apply(self, top: Op) -> None:
        if any(launch.operands(LDS) for launch in launches(top)):
            check_launches(top, self.folding, lambda launch: self._objection(top, launch))

    def _objection(self, top: Op, launch: Launch) -> str | None:
        if not (dynamic := Sizes.of(launch).lds):
            return None
        static = _static_lds(top, *launch.names)
        if static + dynamic <= self.lds_bytes:
            return None
        return (
            f"it needs {dynamic} bytes of dynamic LDS beside the kernel's {static} of static LDS, "
            f"and the chip has {self.lds_bytes}; ask for at most {self.lds_bytes - static}"
        )


def _static_lds(top: Op, module: str, kernel: str) -> int:
    """0 where the binary does not say, as when it is bitcode."""
    binary = member(top, module)
    if binary is None or binary.name != "gpu.binary":
        return 0
    data = ops.first_object(binary)
    try:
        return next((info.lds for info in read_code_object(data).kernels if info.name == kernel), 0)
    except ValueError:
        pattern = rf"\.amdhsa_kernel {re.escape(kernel)}\s+\.amdhsa_group_segment_fixed_size (\d+)"
        in_assembly = re.search(pattern.encode(), data)
        return int(in_assembly[1]) if in_assembly else 0
