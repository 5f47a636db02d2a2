"""One serving process: it opens the indexes, listens once they are ready, follows their files, and drains."""

import asyncio
import gc
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import uvloop
from grpc_health.v1 import health, health_pb2

from kdstore.errors import KdstoreError
from kdstore.v1 import protocol
from kdstore_server import logs
from kdstore_server.answering.runner import Runner
from kdstore_server.catalog import Catalog, Served
from kdstore_server.grpc.listener import GrpcServer
from kdstore_server.metrics import Metrics
from kdstore_server.settings import Settings

_POLL_SECONDS = 0.1
_OBJECTS_PER_COLLECTION = 10_000  # more than the calls in flight hold, which would else be scanned over and over
_IDLE_SECONDS = 2.0  # while draining, this long without a request means that only idle streams are left


class Worker:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._catalog = settings, Catalog(settings)
        self._metrics = Metrics() if settings.metrics else None
        self._runner = Runner(settings, self._metrics)

    def load(self, replacement: bool) -> None:
        """A bad file stops a new server, but must not stop a replacement from serving the other indexes."""
        for served in self._catalog.served.values():
            if replacement:
                served.poll()
            else:
                served.load()
        gc.freeze()  # collections skip all that was imported, which keeps them short
        gc.set_threshold(_OBJECTS_PER_COLLECTION)

    def metrics(self) -> list[Any]:
        versions = self._catalog.versions().items()
        return self._metrics.collect(versions, self._runner.streams.used) if self._metrics else []

    async def serve(self, ready: Callable[[], None]) -> None:
        stopping = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
        checks = health.aio.HealthServicer()
        server = GrpcServer(self._settings, self._catalog, self._runner, checks)
        await self._report(checks)
        await server.start()
        http = None
        if self._settings.http:
            from kdstore_server.http.listener import HttpServer

            http = HttpServer(self._settings, self._catalog, self._runner)
            await http.start()
        ready()
        followers = [asyncio.create_task(self._follow(each, checks)) for each in self._catalog.served.values()]
        await stopping.wait()
        for follower in followers:
            follower.cancel()
        http_drained = asyncio.create_task(http.stop()) if http else None
        await checks.enter_graceful_shutdown()
        drained = asyncio.create_task(server.stop(self._settings.grace))
        while not (await asyncio.wait([drained], timeout=_IDLE_SECONDS))[0]:
            if self._runner.idle_for(_IDLE_SECONDS):
                await server.stop(None)
        if http_drained:
            await http_drained

    async def _follow(self, served: Served, checks: Any) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            was_up = served.current is not None
            await asyncio.to_thread(served.poll)
            if was_up != (served.current is not None):
                await self._report(checks)

    async def _report(self, checks: Any) -> None:
        """Each index has a status under its name; the server is SERVING while all of them are."""
        up = {name: served.current is not None for name, served in self._catalog.served.items()}
        for name, serving in (up | dict.fromkeys(("", protocol.SERVICE), all(up.values()))).items():
            status = health_pb2.HealthCheckResponse
            await checks.set(name, status.SERVING if serving else status.NOT_SERVING)


def _obey(pipe: Connection, worker: Worker) -> None:
    """Answer the supervisor's scrapes, and stop when it is gone."""
    with suppress(EOFError, OSError):
        while pipe.recv():
            pipe.send(worker.metrics())
    os.kill(os.getpid(), signal.SIGTERM)


def main() -> None:
    pipe = Connection(int(sys.argv[1]))
    settings, replacement = pipe.recv()
    logs.configure(settings.log_format)
    with suppress(ValueError, OSError):  # each connection takes a file handle, and the usual soft limit is 1,024
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    worker = Worker(settings)
    threading.Thread(target=_obey, args=(pipe, worker), daemon=True).start()
    loop = uvloop.new_event_loop()
    try:
        worker.load(replacement)
        loop.run_until_complete(worker.serve(lambda: pipe.send(None)))
    except KdstoreError as error:
        pipe.send(str(error))
        os._exit(1)
    os._exit(0)  # without waiting for a thread that is checking a file or finishing a slice


if __name__ == "__main__":
    main()
