"""Claiming a port for workers to share.

Workers listen with SO_REUSEPORT, under which a second server would silently join them and take half the calls.
"""

import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from kdstore.errors import KdstoreError
from kdstore.v1.protocol import join_address, probe_port


@contextmanager
def listen_errors(host: str, port: int, option: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"cannot listen on {join_address(host, port)}: {error.strerror}; choose another with {option}"
        raise KdstoreError(message) from None


@contextmanager
def claimed(host: str, port: int, option: str) -> Iterator[int]:
    """Yield the real port. On Linux, keep other servers off it, also while no worker listens."""
    with listen_errors(host, port, option):
        port = probe_port(host, port)
    if sys.platform != "linux":  # on macOS, the claim would hide the workers' sockets
        yield port
        return
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as claim:
        claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        with suppress(OSError):  # another program's closed connections can block this, but not the workers
            claim.bind((host, port))
        yield port
