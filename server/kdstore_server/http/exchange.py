"""One request's way in and out, over ASGI."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from kdstore.errors import LimitError
from kdstore.v1.protocol import MAX_REQUEST_BYTES
from kdstore_server.answering.memory import FREE_BYTES, Claim
from kdstore_server.http.door import Headers
from kdstore_server.http.errors import HttpRefusal

_BODY_COPIES = 3  # its chunks, their join, and the numbers in it
_JSON = (b"content-type", b"application/json")


class CallerGoneError(Exception):
    pass


class Exchange:
    __slots__ = ("_receive", "_send", "headers", "started")

    def __init__(self, receive: Any, send: Any, headers: Headers) -> None:
        self._receive, self._send, self.headers, self.started = receive, send, headers, False  # those of the reply

    async def body(self, declared_length: int, claim: Claim) -> list[bytes]:
        chunks, size = [], 0
        while max(size, declared_length) <= MAX_REQUEST_BYTES:
            message = await self._receive()
            if message["type"] != "http.request":
                raise CallerGoneError
            chunks.append(message["body"])
            size += len(message["body"])
            claim.hold_request(_BODY_COPIES * size)
            if not message["more_body"] and size <= MAX_REQUEST_BYTES:
                return chunks
        raise HttpRefusal(413, LimitError("the body is over the server's limit of 64 MiB; send it in batches"))

    async def reply(self, data: bytes, status: int = 200, last: bool = True) -> None:
        if not self.started:
            self.started = True
            headers = [_JSON, *self.headers, (b"content-length", b"%d" % len(data))] if last else [_JSON, *self.headers]
            await self._send({"type": "http.response.start", "status": status, "headers": headers})
        if len(data) > FREE_BYTES:
            # uvicorn waits before a write, not after it. So the end goes by itself, and waits for the rest to leave.
            await self._send({"type": "http.response.body", "body": data[:-1], "more_body": True})
            await asyncio.sleep(0)
            data = data[-1:]
        await self._send({"type": "http.response.body", "body": data, "more_body": not last})

    async def while_connected(self, work: Coroutine[Any, Any, None]) -> None:
        """Do some work, but cancel it if the caller goes away."""
        working, watching = asyncio.create_task(work), asyncio.create_task(self._until_gone())
        try:
            await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
            if not working.done():
                raise CallerGoneError
            working.result()
        finally:
            working.cancel()
            watching.cancel()

    async def _until_gone(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
