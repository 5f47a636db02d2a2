"""Running tasks on Dask's workers. Dask places them, and runs them again when a worker dies."""

import pkgutil
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from distributed import Client, KilledWorker, get_worker
from distributed.client import ClosedClientError

from kdstore.base.interrupts import current_interrupt
from kdstore.base.machine import usable_cores
from kdstore.building.budget import memory_bytes
from kdstore.errors import KdstoreError, UnavailableError, UsageError
from kdstore.shards.executor import Executor, Result
from kdstore.shards.residence import run_lean

PATIENCE = 30  # seconds that a cluster may be without any worker
LOOK_SECONDS = 0.1  # between looks at the interrupt, while a task runs
AHEAD = 8  # tasks for each worker thread that are submitted before their results are taken


class Cluster(Executor):
    remote = True

    def __init__(self, scheduler: Any) -> None:
        """`scheduler` is an address, a Dask cluster, or a Client, which is then left open."""
        address = getattr(scheduler, "scheduler", None) if isinstance(scheduler, Client) else scheduler
        self._address = getattr(scheduler, "scheduler_address", None) or getattr(address, "address", address)
        if not self._address or not isinstance(self._address, str):
            raise UsageError(f"scheduler takes an address such as tcp://10.0.0.1:8786, not {scheduler!r:.60}")
        self._scheduler, self._lock = scheduler, threading.Lock()
        self._client: Any = None
        try:
            with self._errors():
                client = self._connected()
                for run in (client.run_on_scheduler, client.run):  # both load the tasks
                    run(pkgutil.resolve_name, "kdstore:__name__")
        except KdstoreError:
            raise
        except Exception as error:  # a bad address, TLS that is not set up, workers without kdstore
            self.close()
            raise UsageError(f"cannot use {self._address!r} as a Dask scheduler: {error}") from error

    def run(self, tasks: Iterable[tuple[int | None, Callable[[], Result]]]) -> Iterator[Result]:
        waiting: deque[Any] = deque()
        try:
            with self._errors():
                client = self._connected()
                threads = self._workers(client)
                workers, ahead = sorted(threads), AHEAD * sum(threads.values())
                for number, task in tasks:
                    # Only a preference, so that a shard's pages stay in one machine's cache while that lives.
                    where = {"workers": workers[number % len(workers)]} if number is not None else {}
                    key = f"kdstore-{uuid.uuid4()}"
                    waiting.append(
                        client.submit(partial(run_lean, task), key=key, allow_other_workers=bool(where), **where)
                    )
                    if len(waiting) > ahead:
                        yield self._result(client, waiting.popleft())
                while waiting:
                    yield self._result(client, waiting.popleft())
        finally:
            waiting.clear()  # Dask drops the tasks that nobody refers to, and a traceback would

    def threads(self, asked: int | None) -> int | None:
        return 1  # Dask already runs a task on each of a worker's threads

    def memory(self, asked: Any) -> int:
        return next(self.each([_memory_of_a_thread])) if asked is None else memory_bytes(asked)

    def close(self) -> None:
        if self._client is not None and self._client is not self._scheduler:
            self._client.close()

    def _connected(self) -> Any:
        """A Client that has lost its scheduler for long stays closed, so a server needs a new one."""
        with self._lock:
            if self._client is None or self._client.status == "closed":
                given = self._scheduler
                self._client = given if isinstance(given, Client) else _OwnClient(given, set_as_default=False)
            return self._client

    def _workers(self, client: Any) -> dict[str, int]:
        """Each worker's threads."""
        while not (threads := client.nthreads()):
            try:
                client.wait_for_workers(1, PATIENCE)
            except TimeoutError:
                raise UnavailableError(f"{self._address} has no workers; start some with: dask worker") from None
        return threads

    def _result(self, client: Any, future: Any) -> Any:
        asked = time.monotonic()
        while not future.done():
            current_interrupt().check()
            with suppress(TimeoutError):
                future.exception(LOOK_SECONDS)  # only waits, so a slow transfer cannot time out
                break
            if time.monotonic() > asked + PATIENCE:
                self._workers(client)
                asked = time.monotonic()
        return future.result()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except KdstoreError:
            raise
        except KilledWorker:
            raise UnavailableError(
                f"workers of {self._address} keep dying on one task; see their logs, or lower `memory=`"
            ) from None
        except (OSError, CancelledError, ClosedClientError) as error:
            cause = str(error).partition("\n")[0]
            raise UnavailableError(f"cannot use the Dask scheduler at {self._address}: {cause}") from error


class _OwnClient(Client):
    def start(self, **options: Any) -> None:
        try:
            super().start(**options)
        except BaseException:
            self.close()  # or it would hold up the interpreter's exit for a minute
            raise


def _memory_of_a_thread() -> int:
    worker: Any = get_worker()
    if limit := worker.memory_manager.memory_limit:
        return limit // 2 // worker.state.nthreads
    return memory_bytes(None) // usable_cores()
