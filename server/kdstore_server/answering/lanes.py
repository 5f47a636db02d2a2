"""The threads that take jobs' steps. A step ends at once when its call is cancelled."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from kdstore.base.interrupts import Interrupt, InterruptedWorkError
from kdstore_server.answering.job import Job

_QUICK_THREADS = 4
_QUICK_SECONDS, _QUICK_SECONDS_ON_A_CLUSTER = 0.025, 2.0
_OVERSTAY_SECONDS = 0.5  # a slice is sized by the one before, and may prove far harder
_OVERSTAYERS = 8


class Lanes:
    def __init__(self, threads: int) -> None:
        self._pool = ThreadPoolExecutor(_QUICK_THREADS + threads + _OVERSTAYERS)
        self._quick, self._turns = asyncio.Semaphore(_QUICK_THREADS), asyncio.Semaphore(threads)
        self._overstayers = asyncio.Semaphore(_OVERSTAYERS)

    async def try_quickly(self, job: Job) -> bytes | None:
        """The first reply, from threads that no long job can occupy. If time runs out, the job starts afresh."""

        def until_a_reply() -> bytes | None:
            while not (reply := job.step()):
                interrupt.check()
            return reply

        interrupt, seconds = Interrupt(), _QUICK_SECONDS_ON_A_CLUSTER if job.version.on_cluster else _QUICK_SECONDS
        async with self._quick:
            timer = asyncio.get_running_loop().call_later(seconds, interrupt.set)
            try:
                return await self._on_a_thread(until_a_reply, interrupt)
            except InterruptedWorkError:
                job.forget()
                return None
            finally:
                timer.cancel()

    async def step_in_turn(self, job: Job) -> bytes | None:
        """A step that overstays gives up its turn and goes on beside the others, so that it does not hold them up."""
        place = self._turns

        async def step_aside() -> None:
            nonlocal place
            await asyncio.sleep(_OVERSTAY_SECONDS)
            await self._overstayers.acquire()
            place = self._overstayers
            self._turns.release()

        await place.acquire()
        stepping_aside = asyncio.create_task(step_aside())
        try:
            return await self._on_a_thread(job.step, Interrupt())
        finally:
            stepping_aside.cancel()
            place.release()

    async def _on_a_thread(self, work: Callable[[], bytes | None], interrupt: Interrupt) -> bytes | None:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._pool, interrupt.run, work)
        except asyncio.CancelledError:
            interrupt.set()
            raise
