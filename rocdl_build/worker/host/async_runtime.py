"""The `mlirAsyncRuntime*` functions, on one thread. A task runs as soon as it can."""

import ctypes
import functools
import itertools
import sys
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from rocdl_build.runtime.device import Array
from rocdl_build.worker.host.native import I64, POINTER, Supplied, aligned_bytes
from rocdl_build.worker.host.reporting import Fault

_Resume = ctypes.CFUNCTYPE(None, POINTER)
_VALUE_ALIGNMENT = 256


@dataclass
class _Awaitable:
    """A token, a value or a group."""

    references: int
    # How many events it still waits for: one, or each of a group's tokens.
    pending: int
    has_failed: bool = False
    waiters: list[Callable[[], None]] = field(default_factory=list)
    storage: Array | None = None
    members: int = 0

    def when_ready(self, waiter: Callable[[], None]) -> None:
        if self.pending > 0:
            self.waiters.append(waiter)
        else:
            waiter()

    def count_down(self, has_failed: bool) -> None:
        self.has_failed |= has_failed
        self.pending -= 1
        while self.pending <= 0 and self.waiters:
            self.waiters.pop(0)()


class AsyncRuntime:
    def __init__(self) -> None:
        self._objects: dict[int, _Awaitable] = {}
        self._handles = itertools.count(1)
        self._tasks: deque[Callable[[], None]] = deque()
        self._is_in_task = False

    def functions(self) -> dict[str, Supplied]:
        is_error = Supplied(lambda handle: self._get(handle).has_failed, (POINTER,), ctypes.c_bool)
        emplace = Supplied(functools.partial(self._finish, has_failed=False), (POINTER,))
        set_error = Supplied(functools.partial(self._finish, has_failed=True), (POINTER,))
        wait = Supplied(self._wait, (POINTER,))
        wait_and_execute = Supplied(self._execute_after, (POINTER, POINTER, _Resume))
        functions = {
            "AddRef": Supplied(self._add_references, (POINTER, I64)),
            "DropRef": Supplied(lambda handle, count: self._add_references(handle, -count), (POINTER, I64)),
            # A token or a value has one reference for its creator, and one for the task that will finish it.
            "CreateToken": Supplied(lambda: self._add(_Awaitable(references=2, pending=1)), (), POINTER),
            "CreateValue": Supplied(self._create_value, (I64,), POINTER),
            "CreateGroup": Supplied(lambda size: self._add(_Awaitable(references=1, pending=size)), (I64,), POINTER),
            "GetValueStorage": Supplied(self._storage, (POINTER,), POINTER),
            "AddTokenToGroup": Supplied(self._add_to_group, (POINTER, POINTER), I64),
            "EmplaceToken": emplace,
            "EmplaceValue": emplace,
            "SetTokenError": set_error,
            "SetValueError": set_error,
            "IsTokenError": is_error,
            "IsValueError": is_error,
            "IsGroupError": is_error,
            "AwaitToken": wait,
            "AwaitValue": wait,
            "AwaitAllInGroup": wait,
            "Execute": Supplied(self._execute, (POINTER, _Resume)),
            "AwaitTokenAndExecute": wait_and_execute,
            "AwaitValueAndExecute": wait_and_execute,
            "AwaitAllInGroupAndExecute": wait_and_execute,
            "PrintCurrentThreadId": Supplied(_print_thread),
        }
        named = {f"mlirAsyncRuntime{name}": function for name, function in functions.items()}
        # MLIR spells this one without the "e".
        return named | {"mlirAsyncRuntimGetNumWorkerThreads": Supplied(lambda: 1, (), I64)}

    def _add(self, awaitable: _Awaitable) -> int:
        handle = next(self._handles)
        self._objects[handle] = awaitable
        return handle

    def _get(self, handle: int) -> _Awaitable:
        if handle not in self._objects:
            raise Fault("an async token, value or group is used after its last reference was dropped")
        return self._objects[handle]

    def _add_references(self, handle: int, count: int) -> None:
        awaitable = self._get(handle)
        awaitable.references += count
        if awaitable.references <= 0:
            del self._objects[handle]

    def _create_value(self, size: int) -> int:
        return self._add(_Awaitable(references=2, pending=1, storage=aligned_bytes(size, alignment=_VALUE_ALIGNMENT)))

    def _storage(self, handle: int) -> int:
        storage = self._get(handle).storage
        assert storage is not None
        return storage.ctypes.data

    def _add_to_group(self, token_handle: int, group_handle: int) -> int:
        token, group = self._get(token_handle), self._get(group_handle)
        position = group.members
        group.members += 1
        token.when_ready(lambda: group.count_down(token.has_failed))
        return position

    def _finish(self, handle: int, has_failed: bool) -> None:
        self._get(handle).count_down(has_failed)
        self._add_references(handle, -1)

    def _wait(self, handle: int) -> None:
        awaitable = self._get(handle)
        while awaitable.pending > 0:
            if not self._tasks:
                raise Fault("async.await would never return: no task is left that could finish what it waits for")
            self._tasks.popleft()()

    def _execute_after(self, handle: int, coroutine: int, resume: Callable[[int], None]) -> None:
        self._get(handle).when_ready(lambda: self._execute(coroutine, resume))

    def _execute(self, coroutine: int, resume: Callable[[int], None]) -> None:
        """A task that starts another, or awaits in a loop, must not deepen the stack. So those take turns."""
        self._tasks.append(lambda: resume(coroutine))
        if self._is_in_task:
            return
        self._is_in_task = True
        while self._tasks:
            self._tasks.popleft()()
        self._is_in_task = False


def _print_thread() -> None:
    sys.stdout.write(f"Current thread id: {threading.get_ident()}\n")
