"""The remote index and the command line. Importing this loads neither gRPC nor NumPy."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kdstore_client.remote import RemoteIndex

__all__ = ["connect"]


def connect(
    address: str | Sequence[str],
    *,
    token: str | None = None,
    ca: str | os.PathLike[str] | None = None,
    cert: str | os.PathLike[str] | None = None,
    key: str | os.PathLike[str] | None = None,
    timeout: float | None = 60.0,
) -> "RemoteIndex":
    """An index on a server, with the methods, results and errors of a local one.

    `address` is HOST:PORT, grpc://HOST:PORT[/NAME] or, with TLS, grpcs://HOST:PORT[/NAME]. Replicas are a list
    of those, or HOST:PORT,HOST:PORT within one. `token` defaults to $KDSTORE_TOKEN. `ca` is a PEM file to trust
    instead of the usual roots; `cert` and `key` are the client's own. `timeout` is the longest wait for any one
    reply, in seconds.
    """
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")  # else gRPC prints notices about what a retry then mends
    from kdstore_client.connection import Connection
    from kdstore_client.endpoint import endpoint
    from kdstore_client.remote import RemoteIndex

    return RemoteIndex(Connection(endpoint(address, token, ca, cert, key), timeout))
