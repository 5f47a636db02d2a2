"""Bounding the messages that are still arriving.

gRPC takes a message in whole before it shows its size, so those in transit escape the worker's budget, and show only
as growth of the process. If that passes the budget by far, the calls that await a message are refused, newest first.
"""

import asyncio
import time
from typing import Any

import psutil

from kdstore.errors import BusyError

_TICK_SECONDS = 0.05
_BUDGETS = 1.5  # so that the budget's own calls do not set it off
_GROWTH_BYTES = 2**22  # in one tick
_SETTLING_BYTES = 2**16  # in one tick: memory that stays for minutes, such as a cache, comes to count as usual
_FIRST_REFUSALS = 4  # doubled for as long as the growth goes on


class Uploads:
    def __init__(self, budget: int) -> None:
        self._most, self._process = _BUDGETS * budget, psutil.Process()
        self._waiting: dict[asyncio.Task[Any], float] = {}  # since when; the oldest first

    async def read(self, context: Any) -> Any:
        task = asyncio.current_task()
        assert task
        self._waiting[task] = time.perf_counter()
        try:
            return await context.read()
        except asyncio.CancelledError:
            if task in self._waiting or task.uncancel():
                raise
            raise BusyError("too many large requests are arriving at once; try again later") from None
        finally:
            self._waiting.pop(task, None)

    async def watch(self) -> None:
        usual = before = self._private_bytes()
        refusals = _FIRST_REFUSALS
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            now = self._private_bytes()
            if now > usual + self._most and now > before + _GROWTH_BYTES:
                self._refuse(refusals)
                refusals = min(2 * refusals, len(self._waiting) + _FIRST_REFUSALS)
            else:
                refusals = _FIRST_REFUSALS
            usual, before = min(now, usual + _SETTLING_BYTES), now

    def _refuse(self, count: int) -> None:
        """A small message arrives within a tick."""
        slow = [task for task, since in self._waiting.items() if since < time.perf_counter() - _TICK_SECONDS]
        for task in slow[-count:]:
            del self._waiting[task]
            task.cancel()

    def _private_bytes(self) -> int:
        memory = self._process.memory_info()
        return memory.rss - getattr(memory, "shared", 0)
