"""Setting up the gRPC server: its services, limits and port."""

import asyncio
import os
import socket
from contextlib import suppress
from typing import Any

import grpc
import psutil
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from kdstore.errors import KdstoreError
from kdstore.v1 import protocol
from kdstore_server.answering.runner import Runner
from kdstore_server.catalog.names import Catalog
from kdstore_server.credentials import Keyring
from kdstore_server.grpc.auth import TokenCheck
from kdstore_server.grpc.service import Service
from kdstore_server.grpc.uploads import Uploads
from kdstore_server.settings import Settings

# A grpcio server takes up one new call at a time, and each wakes its threads. With several on the port, the calls of
# different connections share a waking, which saves a fifth of a lookup's cost.
_SERVERS = 24
_UNREAD_BYTES = 2**30


class GrpcServer:
    def __init__(self, settings: Settings, catalog: Catalog, runner: Runner, keyring: Keyring, checks: Any) -> None:
        """Bound to its port, but not started. `checks` answers health checks."""
        self._address, self._uploads = settings.listen, Uploads(settings.memory)
        handlers = Service(catalog, runner, self._uploads).handlers()
        self._servers = [_new_server(settings, runner, keyring, handlers, checks) for _ in range(_SERVERS)]

    async def start(self) -> None:
        await asyncio.gather(*(server.start() for server in self._servers))
        self._watching = asyncio.create_task(self._uploads.watch())

    def stop_listening(self) -> None:
        """Take no more connections, but go on answering on those that are open, until the process ends.

        gRPC's own `stop` ends the calls that are on their way in as CANCELLED, which clients do not retry. So its
        listening sockets are closed behind its back, by putting another in their place.
        """
        with socket.socket() as unused:
            for descriptor in self._sockets(psutil.CONN_LISTEN):
                os.dup2(unused.fileno(), descriptor)

    def stop_reading(self) -> None:
        """Leave further calls unread, so that the exit resets their connections.

        Older Node clients take a reset for UNAVAILABLE, but an orderly close for CANCELLED.
        """
        for descriptor in self._sockets(psutil.CONN_ESTABLISHED):
            with suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as connection:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, _UNREAD_BYTES)

    def _sockets(self, status: str) -> list[int]:
        own = psutil.Process().net_connections("tcp")
        return [each.fd for each in own if each.status == status and each.laddr.port == self._address[1]]


def _tls_of(keyring: Keyring) -> Any:
    """gRPC asks before each handshake whether the certificates have changed."""
    given = keyring.current.tls

    def configuration() -> Any:
        assert given
        return grpc.ssl_server_certificate_configuration([(given.key, given.cert)], given.client_ca)

    def if_changed() -> Any:
        nonlocal given
        before, given = given, keyring.current.tls
        return None if given is before else configuration()

    return given and grpc.dynamic_ssl_server_credentials(configuration(), if_changed, bool(given.client_ca))


def _new_server(
    settings: Settings, runner: Runner, keyring: Keyring, handlers: dict[str, Any], checks: Any
) -> grpc.aio.Server:
    server = grpc.aio.server(
        interceptors=[TokenCheck(keyring, runner)] if keyring.current.token else None,
        options=[
            *protocol.KEEPALIVE,
            ("grpc.keepalive_permit_without_calls", 1),
            ("grpc.http2.min_ping_interval_without_data_ms", protocol.KEEPALIVE_MS // 3),
            ("grpc.max_receive_message_length", protocol.MAX_REQUEST_BYTES),
            # By default, gRPC cancels part of a burst of over 1,000 calls before they are seen.
            ("grpc.server.max_pending_requests", 4 * settings.max_streams + 1000),
            ("grpc.server.max_pending_requests_hard_limit", 4 * settings.max_streams + 3000),
        ],
    )
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(protocol.SERVICE, handlers)])
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection([protocol.SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    address = protocol.join_address(*settings.listen)
    try:
        if credentials := _tls_of(keyring):
            server.add_secure_port(address, credentials)
        else:
            server.add_insecure_port(address)
    except RuntimeError:
        raise KdstoreError(f"cannot listen on {address}; choose another with --listen") from None
    return server
