"""Starts workers, replaces those that die, and stops them.

It runs even above one worker, because truncating a mapped file kills its reader with SIGBUS. It loads neither
gRPC nor an index, so it stays small and nothing that happens to a file can reach it.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from multiprocessing import Pipe
from typing import Any

from kdstore.errors import KdstoreError
from kdstore.v1.protocol import join_address
from kdstore_server import logs, metrics, port
from kdstore_server.credentials import Credentials
from kdstore_server.logs import log
from kdstore_server.settings import Settings

_TICK_SECONDS = 0.05
_RESTART_SECONDS = 1.0  # between starts of one worker, should it keep dying


class WorkerProcess:
    """A worker process, seen from above. It is sent its settings, and answers None once ready, or an error."""

    def __init__(self, settings: Settings, replacement: bool) -> None:
        self.ready, self.started = False, time.monotonic()
        self._lock = threading.Lock()
        self._pipe, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "kdstore_server.worker", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                env={"GRPC_VERBOSITY": "ERROR", **os.environ},
                start_new_session=True,  # Ctrl-C is the supervisor's to handle
            )
        with suppress(OSError):  # its death is noticed soon enough
            self._pipe.send((settings, replacement))

    def failure(self) -> str | None:
        """Why the worker is gone, if it is. Also notes when it has become ready."""
        code = self.process.poll()
        with suppress(EOFError, OSError):
            if not self.ready and self._pipe.poll():
                if error := self._pipe.recv():
                    self.process.wait()
                    return error
                self.ready = True
        if code is None:
            return None
        return f"worker {self.process.pid} ended with {signal.strsignal(-code) if code < 0 else f'status {code}'}"

    def use(self, credentials: Credentials) -> None:
        with self._lock, suppress(OSError):  # if it has died, the next one starts with them
            self._pipe.send(credentials)

    def metrics(self) -> list[Any]:
        with self._lock, suppress(EOFError, OSError):
            while self.ready and self._pipe.poll():  # the answer to a scrape that gave up
                self._pipe.recv()
            if self.ready:
                self._pipe.send("metrics")
                if self._pipe.poll(2):
                    return self._pipe.recv()
        return []


def serve(settings: Settings) -> None:
    """Serve until SIGTERM or Ctrl-C. SIGHUP has the credentials read again."""
    logs.configure(settings.log_format)
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: signals.append(received))
    hangups: list[int] = []
    signal.signal(signal.SIGHUP, lambda received, _: hangups.append(received))
    workers: list[WorkerProcess] = []
    with ExitStack() as ports:
        settings, secure = _with_real_ports(settings, ports), "s" if settings.credentials.tls else ""
        urls = f"grpc{secure}://{join_address(*settings.listen)}"
        if settings.http:
            urls += f" and http{secure}://{join_address(*settings.http.listen)}"
        notes = ", ".join([*settings.indexes, *(f"the indexes in {folder}" for folder in settings.folders)])
        if settings.metrics:
            with port.listen_errors(*settings.metrics, "--metrics"):
                notes += f"; metrics at {metrics.publish(*settings.metrics, workers)}"
        try:
            workers += (WorkerProcess(settings, replacement=False) for _ in range(settings.workers))
            if _await_ready(workers, signals):
                log.info("ready on %s (%s)", urls, notes)
                _keep_alive(workers, settings, signals, hangups)
        finally:
            _stop(workers, settings.grace, signals)
    log.info("stopped")


def _with_real_ports(settings: Settings, ports: ExitStack) -> Settings:
    def claim(address: tuple[str, int], option: str) -> tuple[str, int]:
        return address[0], ports.enter_context(port.claimed(*address, option))

    listen, http = claim(settings.listen, "--listen"), settings.http
    return replace(settings, listen=listen, http=http and replace(http, listen=claim(http.listen, "--http")))


def _await_ready(workers: list[WorkerProcess], signals: list[int]) -> bool:
    while not signals:
        for worker in workers:
            if failure := worker.failure():
                raise KdstoreError(failure)
        if all(worker.ready for worker in workers):
            return True
        time.sleep(_TICK_SECONDS)
    return False


def _keep_alive(workers: list[WorkerProcess], settings: Settings, signals: list[int], hangups: list[int]) -> None:
    while not signals:
        if hangups:
            hangups.clear()
            settings = _with_new_credentials(settings, workers)
        for slot, worker in enumerate(workers):
            if (failure := worker.failure()) and time.monotonic() > worker.started + _RESTART_SECONDS:
                log.error("%s; starting another", failure)
                workers[slot] = WorkerProcess(settings, replacement=True)
        time.sleep(_TICK_SECONDS)


def _with_new_credentials(settings: Settings, workers: list[WorkerProcess]) -> Settings:
    try:
        credentials = Credentials.read(settings.credentials.files)
    except KdstoreError as error:
        log.error("cannot reload the certificates and the token, so the old ones stay: %s", error)
        return settings
    for worker in workers:
        worker.use(credentials)
    log.info("reloaded the certificates and the token" if credentials.tls or credentials.token else "nothing to reload")
    return replace(settings, credentials=credentials)


def _stop(workers: list[WorkerProcess], grace: float, signals: list[int]) -> None:
    """Let the workers drain, unless a second signal comes."""
    for worker in workers:
        worker.process.terminate()
    deadline = time.monotonic() + grace + 2
    while len(signals) < 2 and time.monotonic() < deadline and any(each.process.poll() is None for each in workers):
        time.sleep(_TICK_SECONDS)
    for worker in workers:
        worker.process.kill()
        worker.process.wait()
