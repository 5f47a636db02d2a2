"""The remote index and the command line. Importing this loads neither gRPC nor NumPy."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kdstore_client.remote.index import RemoteIndex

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
    """Return an index on a server, with the methods, results and errors of a local one.

    Args:
        address: `HOST:PORT`, `grpc://HOST:PORT[/NAME]` or, with TLS, `grpcs://HOST:PORT[/NAME]`. For replicas, give a
            list of addresses, or write `HOST:PORT,HOST:PORT` within one.
        token: The server's token. The default is the variable `KDSTORE_TOKEN`.
        ca: A PEM file of the authority to trust instead of the usual ones.
        cert: A PEM file of this client's certificate, for a server that asks for one.
        key: A PEM file of that certificate's private key.
        timeout: The longest wait for any one reply, in seconds, or `None` for no limit.
    """
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")  # else gRPC prints notices about what a retry then mends
    from kdstore_client.remote.connection import Connection
    from kdstore_client.remote.endpoint import endpoint
    from kdstore_client.remote.index import RemoteIndex

    return RemoteIndex(Connection(endpoint(address, token, ca, cert, key), timeout))
