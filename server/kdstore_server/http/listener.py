"""Running uvicorn on the worker's own event loop: its socket, limits and TLS."""

import asyncio
import os
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from typing import Any

import uvicorn

from kdstore.output.records import RecordWriter
from kdstore_server.answering.runner import Runner
from kdstore_server.catalog.names import Catalog
from kdstore_server.credentials import Keyring, Tls
from kdstore_server.http.app import App
from kdstore_server.http.connection import Connection
from kdstore_server.http.door import Door
from kdstore_server.port import listen_errors
from kdstore_server.settings import Settings

_KEEP_ALIVE_SECONDS = 75  # longer than that of the usual load balancers, so that they close first


class HttpServer(uvicorn.Server):
    def __init__(self, settings: Settings, catalog: Catalog, runner: Runner, keyring: Keyring) -> None:
        """Listening, but not yet answering."""
        assert settings.http
        self._app = App(catalog, runner, Door(settings.http, keyring))
        RecordWriter.warm()
        host, port = settings.http.listen
        with listen_errors(host, port, "--http"):
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._socket = socket.create_server(
                (host, port), family=family, reuse_port=True, dualstack_ipv6=host == "::"
            )
        config = uvicorn.Config(
            self._app,
            http=Connection,
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            log_level="error",  # it warns of each malformed request
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=settings.grace,
        )
        config.load()
        config.ssl = _following(keyring) if keyring.current.tls else None
        super().__init__(config)

    def capture_signals(self) -> Any:
        return nullcontext()  # they are the worker's

    async def start(self) -> None:
        self._serving = asyncio.create_task(self.serve([self._socket]))
        while not self.started:
            if (await asyncio.wait([self._serving], timeout=0.001))[0]:
                return self._serving.result()

    async def stop(self) -> None:
        """Requests in progress get the grace period to finish."""
        self._app.stopping = self.should_exit = True
        await self._serving


def _following(keyring: Keyring) -> ssl.SSLContext:
    """A context that hands each new connection to that of the current certificates."""

    def use_current(connection: Any, *_: Any) -> None:
        connection.context = _context(keyring.current.tls)

    context = _context(keyring.current.tls)
    context.sni_callback = use_current
    return context


@lru_cache(1)
def _context(tls: Tls) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with _as_path(tls.cert) as cert, _as_path(tls.key) as key:
        context.load_cert_chain(cert, key)
    if tls.client_ca:
        context.load_verify_locations(cadata=tls.client_ca.decode("ascii", "ignore"))
        context.verify_mode = ssl.CERT_REQUIRED
        context.num_tickets = 0  # a resumed session would outlive the authority that admitted it
        context.options |= ssl.OP_NO_TICKET
    return context


@contextmanager
def _as_path(content: bytes) -> Iterator[str]:
    """`ssl` takes keys only from paths. A pipe gives it what gRPC was given, and puts nothing on a disk."""
    read_end, write_end = os.pipe()

    def feed() -> None:
        with os.fdopen(write_end, "wb") as pipe:
            pipe.write(content)

    threading.Thread(target=feed, daemon=True).start()
    with os.fdopen(read_end, "rb"):
        yield f"/dev/fd/{read_end}"
