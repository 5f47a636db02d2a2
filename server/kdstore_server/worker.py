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
from typing import Any, NoReturn

import uvloop
from grpc_health.v1 import health, health_pb2

from kdstore.errors import KdstoreError
from kdstore.v1 import protocol
from kdstore_server import logs
from kdstore_server.answering.runner import Runner
from kdstore_server.catalog.names import Catalog
from kdstore_server.catalog.watcher import Watcher
from kdstore_server.credentials import Credentials, Keyring
from kdstore_server.grpc.listener import GrpcServer
from kdstore_server.metrics import Metrics
from kdstore_server.settings import Settings

_OBJECTS_PER_COLLECTION = 10_000  # more than the calls in flight hold, which would else be scanned over and over
_SWITCH_SECONDS = 0.0001  # a small call waits this long for the interpreter, several times, while a thread runs Python
_LINGER_SECONDS = 0.2  # for the last replies to leave


class Worker:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._catalog = settings, Catalog(settings)
        self._metrics = Metrics() if settings.metrics else None
        self._runner, self._watcher = Runner(settings, self._catalog, self._metrics), Watcher(self._catalog)
        self.keyring = Keyring(settings.credentials)
        self._checks, self._reported = health.aio.HealthServicer(), dict[str, bool]()

    def load(self, replacement: bool) -> None:
        """A bad file stops a new server, but must not stop a replacement from serving the other indexes."""
        self._watcher.load_all(strictly=not replacement)
        gc.freeze()  # collections skip all that was imported, which keeps them short
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        sys.setswitchinterval(_SWITCH_SECONDS)

    def metrics(self) -> list[Any]:
        versions = self._catalog.versions().items()
        return self._metrics.collect(versions, len(self._runner.streams.places)) if self._metrics else []

    async def serve(self, ready: Callable[[], None]) -> NoReturn:
        stopping, loop = asyncio.Event(), asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, stopping.set)
        server = GrpcServer(self._settings, self._catalog, self._runner, self.keyring, self._checks)
        await self._report(self._statuses())
        await server.start()
        draining = [self._runner.drained]
        if self._settings.http:
            from kdstore_server.http.listener import HttpServer

            http = HttpServer(self._settings, self._catalog, self._runner, self.keyring)
            await http.start()
            draining.append(http.stop)
        ready()

        def report_changes() -> None:
            if (statuses := self._statuses()) != self._reported:
                asyncio.run_coroutine_threadsafe(self._report(statuses), loop).result()

        threading.Thread(target=self._watcher.run, args=(report_changes,), daemon=True).start()
        await stopping.wait()
        server.stop_listening()
        await self._checks.enter_graceful_shutdown()
        await asyncio.wait([asyncio.create_task(drain()) for drain in draining], timeout=self._settings.grace)
        server.stop_reading()
        await asyncio.sleep(_LINGER_SECONDS)
        os._exit(0)  # at once: a gRPC server that is dropped ends its calls as CANCELLED, and a dead one as UNAVAILABLE

    def _statuses(self) -> dict[str, bool]:
        """Each index has one under its name; the server is SERVING while all of them are."""
        up = {name: served.current is not None for name, served in self._catalog.served.items()}
        return up | dict.fromkeys(("", protocol.SERVICE), all(up.values()))

    async def _report(self, statuses: dict[str, bool]) -> None:
        status = health_pb2.HealthCheckResponse
        for name in self._reported.keys() | statuses.keys():
            if statuses.get(name) != self._reported.get(name):
                await self._checks.set(name, status.SERVING if statuses.get(name) else status.NOT_SERVING)
        self._reported = statuses


def _obey(pipe: Connection, worker: Worker) -> None:
    """Take the supervisor's new credentials, answer its scrapes, and stop when it is gone."""
    with suppress(EOFError, OSError):
        while message := pipe.recv():
            if isinstance(message, Credentials):
                worker.keyring.current = message
            else:
                pipe.send(worker.metrics())
    os.kill(os.getpid(), signal.SIGTERM)


def main() -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # the supervisor's to handle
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


if __name__ == "__main__":
    main()
