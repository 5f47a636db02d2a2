"""What both ends agree on beyond the schema: limits, keepalive, addresses and credentials. Light to import."""

import ipaddress
import os
import re
import socket
from pathlib import Path

from kdstore.base.atomic import storage_errors
from kdstore.errors import UsageError

SERVICE = "kdstore.v1.KdStoreService"
ERROR_TRAILER = "kdstore-error-bin"
TOKEN_VARIABLE = "KDSTORE_TOKEN"

MAX_REQUEST_BYTES = 64 * 2**20
MAX_REPLY_BYTES = 4 * 2**20 - 1024  # gRPC's default limit, less room for the header
MAX_ID_BYTES = 256
MAX_K = 2**20
MAX_KEYS = 2**17
MAX_COLUMNS = 2**14
MAX_CONDITIONS = 2**13
MAX_FILTER_VALUES = 2**20

# Both ends ping at this interval, and the server allows pings three times as often.
KEEPALIVE_MS = 30_000
KEEPALIVE = (
    ("grpc.keepalive_time_ms", KEEPALIVE_MS),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
)


def split_address(address: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+)):([0-9]{1,5})", address, re.ASCII)
    if not match or int(match[3]) > 65535:
        raise UsageError(f"{address!r:.80} is not an address; write HOST:PORT, such as 127.0.0.1:50051 or [::1]:50051")
    return match[1] or match[2], int(match[3])


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def resolve(host: str) -> str:
    """One numeric address of a host, IPv4 where it has one."""
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise UsageError(f"cannot find the host {host}: {error}") from None
    return str(min(found, key=lambda entry: entry[0] != socket.AF_INET)[4][0])


def probe_port(host: str, port: int) -> int:
    """Bind a port for a moment, and return its number. Raises OSError if a server has it, listening or not."""
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # closed connections do not count
        probe.bind((host, port))
        return probe.getsockname()[1]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def checked_token(token: str) -> str:
    """The token without the white space around it. No error quotes it."""
    if not re.fullmatch(r"[!-~]{1,4096}", token := token.strip()):
        raise UsageError("a token must be 1 to 4,096 printable ASCII characters, without spaces")
    return token


def read_credential(path: str | os.PathLike[str] | None) -> bytes | None:
    if path is None:
        return None
    with storage_errors(f"read {path}"):
        return Path(path).read_bytes()
