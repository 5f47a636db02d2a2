"""uvicorn's HTTP connection, with a limit on a request's head, and with fewer writes to the socket."""

import asyncio
from typing import Any, ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 2**17


class _Outbox:
    """A transport whose writes wait for the loop's next turn.

    uvicorn writes a reply's head and its body apart, and each write wakes the caller, at more cost than the search.
    """

    _waiting: ClassVar[list["_Outbox"]] = []

    def __init__(self, transport: Any) -> None:
        self._transport, self._data, self.is_closing = transport, b"", transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._data:
            if not self._waiting:
                asyncio.get_running_loop().call_soon(self._send_all)
            self._waiting.append(self)
        self._data += data

    def close(self) -> None:
        self._send()
        self._transport.close()

    def _send(self) -> None:
        data, self._data = self._data, b""
        if data and not self.is_closing():
            self._transport.write(data)

    @classmethod
    def _send_all(cls) -> None:
        while cls._waiting:
            cls._waiting.pop()._send()


class Connection(HttpToolsProtocol):
    _head_bytes: int | None = 0  # None in a body; with httptools, uvicorn itself sets no limit

    def connection_made(self, transport: Any) -> None:
        outbox: Any = _Outbox(transport)
        super().connection_made(outbox)

    def data_received(self, data: Any) -> None:
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data)
        if (self._head_bytes or 0) > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("The URL and headers are too long; send the options with POST.")

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()
