"""Who may call: the token, the Host header and the page's origin."""

import socket
from typing import Any

from grpc import StatusCode

from kdstore.errors import UsageError
from kdstore.v1.protocol import is_loopback
from kdstore_server.answering.token import admits, no_token
from kdstore_server.credentials import Keyring
from kdstore_server.http.errors import HttpRefusal
from kdstore_server.settings import Http

Headers = list[tuple[bytes, bytes]]

VERSION_HEADER = b"kdstore-version"
METHODS = b"GET, HEAD, POST, OPTIONS"
_PREFLIGHT = [
    (b"access-control-allow-methods", METHODS),
    (b"access-control-allow-headers", b"authorization, content-type"),
    (b"access-control-max-age", b"600"),
]


class Door:
    def __init__(self, http: Http, keyring: Keyring) -> None:
        self._keyring, self._origins = keyring, {origin.encode() for origin in http.origins}
        own = ["localhost", "127.0.0.1", "::1", *http.names]
        if not is_loopback(http.listen[0]):
            own.append(socket.gethostname().lower())
        self._names = {name.encode() for name in own}

    def admit(self, scope: Any, headers: dict[bytes, bytes], needs_token: bool) -> None:
        """Without a token, a web page could reach the server by pointing a name of its own at this address."""
        if token := self._keyring.current.token:
            if needs_token and not admits(token, headers.get(b"authorization", b"")):
                raise no_token()
            return
        host = headers.get(b"host", b"localhost").lower()  # a browser always sends one
        name = host[1:].partition(b"]")[0] if host[:1] == b"[" else host.partition(b":")[0]
        if name not in self._names and name != scope["server"][0].encode():
            fix = "call it by its address, or start it with --http-host NAME or a token"
            raise HttpRefusal(
                421, UsageError(f"the Host header is not this server's; {fix}"), StatusCode.PERMISSION_DENIED
            )

    def cross_origin(self, method: str, headers: dict[bytes, bytes]) -> Headers:
        """The headers that let a page from a named origin read the reply."""
        if not self._origins:
            return []
        origin = b"*" if b"*" in self._origins else headers.get(b"origin", b"")
        granted = [(b"access-control-allow-origin", origin), (b"access-control-expose-headers", VERSION_HEADER)]
        if method == "OPTIONS":
            granted += _PREFLIGHT
        return [(b"vary", b"origin"), *(granted if origin in self._origins else [])]
