"""Streams and events. Each call to a device has finished when it returns, so they are only checked."""

import functools
import itertools

from rocdl_build.worker.host.native import POINTER, Supplied
from rocdl_build.worker.host.reporting import Fault

_STREAM, _EVENT = "a stream", "an event"
_DEFAULT_STREAM = 0


class Streams:
    def __init__(self) -> None:
        # No handle is given twice, so one that is gone stays gone.
        self._handles = itertools.count(1)
        self._kinds: dict[int, str] = {}
        self._destroyed: set[int] = set()

    def functions(self) -> dict[str, Supplied]:
        waits = {
            "mgpuStreamSynchronize": (_STREAM,),
            "mgpuStreamWaitEvent": (_STREAM, _EVENT),
            "mgpuEventSynchronize": (_EVENT,),
            "mgpuEventRecord": (_EVENT, _STREAM),
        }
        functions = {
            name: Supplied(functools.partial(self._check_each, name, kinds), (POINTER,) * len(kinds))
            for name, kinds in waits.items()
        }
        for prefix, kind in (("mgpuStream", _STREAM), ("mgpuEvent", _EVENT)):
            destroy = f"{prefix}Destroy"
            functions[f"{prefix}Create"] = Supplied(functools.partial(self._create, kind), (), POINTER)
            functions[destroy] = Supplied(functools.partial(self._destroy, destroy, kind), (POINTER,))
        return functions

    def check(self, function: str, handle: int, kind: str = _STREAM) -> None:
        if (handle, kind) == (_DEFAULT_STREAM, _STREAM):
            return
        if (given := self._kinds.get(handle, "a handle that the runtime never made")) != kind:
            raise Fault(f"{function} needs {kind}, and the host code gives it {given}")
        if handle in self._destroyed:
            raise Fault(f"the host code gives {function} {kind} that it has destroyed")

    def _check_each(self, function: str, kinds: tuple[str, ...], *handles: int) -> None:
        for handle, kind in zip(handles, kinds, strict=True):
            self.check(function, handle, kind)

    def _create(self, kind: str) -> int:
        handle = next(self._handles)
        self._kinds[handle] = kind
        return handle

    def _destroy(self, function: str, kind: str, handle: int) -> None:
        self.check(function, handle, kind)
        if handle == _DEFAULT_STREAM:
            raise Fault(f"the host code gives {function} the default stream")
        self._destroyed.add(handle)
