"""Ending a piece of work from another thread, also in the middle of a kernel."""

import ctypes
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

Result = TypeVar("Result")


class InterruptedWorkError(Exception):
    pass


class Interrupt:
    """A flag for the work that is done within `run`. Python code calls `check`, and kernels read it at `address`."""

    def __init__(self) -> None:
        self._flag = ctypes.c_int64()
        self.address = ctypes.addressof(self._flag)

    def set(self) -> None:
        self._flag.value = 1

    def check(self) -> None:
        if self._flag.value:
            raise InterruptedWorkError

    def run(self, work: Callable[[], Result]) -> Result:
        self.check()
        earlier = _current.set(self)
        try:
            return work()
        finally:
            _current.reset(earlier)


NEVER = Interrupt()
_current = ContextVar("interrupt", default=NEVER)
current_interrupt = _current.get
