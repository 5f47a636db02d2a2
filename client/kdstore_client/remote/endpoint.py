"""Where a server is and how to be let in: from an address and credentials to a gRPC channel."""

import errno
import os
import re
import socket
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import grpc

from kdstore.errors import UsageError
from kdstore.v1 import protocol

_OPTIONS = (
    *protocol.KEEPALIVE,
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),  # a connection per client, so that clients spread over workers
    ("grpc.enable_retries", 0),  # gRPC cannot retry a stream that has begun, so Connection retries all calls
)


@dataclass(frozen=True)
class Endpoint:
    replicas: tuple[tuple[str, int], ...]
    index: str
    tls: tuple[bytes | None, bytes | None, bytes | None] | None = field(repr=False)  # roots, key, certificate
    token: str | None = field(repr=False)

    def __str__(self) -> str:
        return ",".join(protocol.join_address(*replica) for replica in self.replicas)

    @property
    def loopback(self) -> bool:
        return all(protocol.is_loopback(host) for host, _ in self.replicas)

    def is_starting(self) -> bool:
        """Whether a server on this machine has claimed the port, but does not listen yet."""
        if len(self.replicas) > 1 or not self.loopback:
            return False
        host, port = protocol.resolve(self.replicas[0][0]), self.replicas[0][1]
        try:
            socket.create_connection((host, port), timeout=1).close()
        except ConnectionRefusedError:
            try:
                protocol.probe_port(host, port)
            except OSError as error:
                return error.errno == errno.EADDRINUSE
        except OSError:
            pass
        return False

    def channel(self) -> grpc.Channel:
        first = protocol.join_address(*self.replicas[0])
        # gRPC would hand a list of addresses to the proxy as if it were one host, whatever `no_proxy` says.
        options = [*_OPTIONS, ("grpc.enable_http_proxy", int(not self.loopback and len(self.replicas) == 1))]
        target = f"dns:///{first}"
        if len(self.replicas) > 1:
            target = _address_list(self.replicas)
            options.append(("grpc.default_authority", first))
        if self.tls is None:
            return grpc.insecure_channel(target, options)
        return grpc.secure_channel(target, grpc.ssl_channel_credentials(*self.tls), options)


def endpoint(address: str | Sequence[str], token: str | None, ca: Any, cert: Any, key: Any) -> Endpoint:
    addresses = address if isinstance(address, list | tuple) and address else [address]
    schemes, lists, names = zip(*map(_parts, addresses), strict=True)
    if len(set(schemes)) > 1 or len(set(names)) > 1:
        raise UsageError("replicas must share one scheme and one index name")
    if (cert is None) != (key is None):
        raise UsageError("a client certificate needs both cert and key")
    if schemes[0] == "grpc" and (ca or cert):
        raise UsageError("certificates need TLS; write grpcs:// instead of grpc://")
    roots, private, chain = map(protocol.read_credential, (ca, key, cert))
    token = token or os.environ.get(protocol.TOKEN_VARIABLE)
    found = Endpoint(
        tuple(map(protocol.split_address, ",".join(lists).split(","))),
        names[0],
        (roots, private, chain) if schemes[0] == "grpcs" or ca or cert else None,
        protocol.checked_token(token) if token else None,
    )
    if found.token and found.tls is None and not found.loopback:
        raise UsageError(f"the token would travel to {found} in clear; use grpcs://, or give no token")
    return found


def _parts(address: Any) -> tuple[str, str, str]:
    """(scheme, HOST:PORT list, index name)."""
    match = re.fullmatch(r"(?:(grpcs?)://)?([^/]+)(?:/([\w.-]*))?", address) if isinstance(address, str) else None
    if not match:
        raise UsageError(f"{address!r:.80} is not a server; write grpc://HOST:PORT[/NAME], or grpcs:// for TLS")
    return match[1] or "", match[2], match[3] or ""


def _address_list(replicas: Sequence[tuple[str, int]]) -> str:
    """gRPC takes several addresses only as numbers of one family."""
    numeric = [(protocol.resolve(host), port) for host, port in replicas]
    if not any(":" in host for host, _ in numeric):
        return "ipv4:" + ",".join(f"{host}:{port}" for host, port in numeric)
    return "ipv6:" + ",".join(f"[{host if ':' in host else '::ffff:' + host}]:{port}" for host, port in numeric)
