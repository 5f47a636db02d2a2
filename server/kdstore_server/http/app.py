"""The ASGI application: it finds a request's route, and carries it to `answering`."""

import asyncio
from contextlib import nullcontext
from functools import lru_cache, partial
from typing import Any

from grpc import StatusCode

from kdstore.errors import UnavailableError, UsageError
from kdstore.output.facts import facts_of
from kdstore.output.records import as_json
from kdstore.v1.protocol import join_address
from kdstore_server.answering.call_log import Call
from kdstore_server.answering.job import BRIEF_REQUEST_BYTES
from kdstore_server.answering.memory import Claim
from kdstore_server.answering.runner import Runner
from kdstore_server.catalog.names import Catalog
from kdstore_server.failures import Refusal
from kdstore_server.http import openapi
from kdstore_server.http.door import METHODS, VERSION_HEADER, Door
from kdstore_server.http.errors import HttpRefusal, document_of, status_of
from kdstore_server.http.exchange import CallerGoneError, Exchange
from kdstore_server.http.job import HttpJob
from kdstore_server.http.routes import ROUTES, Route
from kdstore_server.http.sent import Sent

_PAGES = {"/healthz": "HttpHealth", "/openapi.json": "HttpOpenApi", "/v1": "HttpListIndexes"}
_PATHS = f"/v1, /v1/INDEX, /v1/INDEX/ROUTE, /openapi.json and /healthz, where ROUTE is one of {', '.join(ROUTES)}"


class App:
    def __init__(self, catalog: Catalog, runner: Runner, door: Door) -> None:
        self._catalog, self._runner, self._door = catalog, runner, door
        self.stopping = False
        self._parsing = asyncio.Lock()  # one large body at a time, as its size in memory shows only afterwards

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        method, headers = scope["method"], dict(scope["headers"])
        exchange = Exchange(receive, send, self._door.cross_origin(method, headers))
        page, name, route = _destination(scope["path"])
        call = Call(page, partial(_caller, scope))
        call.index = name or None
        try:
            self._door.admit(scope, headers, needs_token=page != "HttpHealth" and method != "OPTIONS")
            if route and method == "POST":
                with Claim(self._runner.memory) as claim:
                    sent = await self._posted(exchange, route, scope["query_string"], headers, claim)
                    await self._answer(exchange, call, route, sent, claim)
            elif route and method in ("GET", "HEAD"):
                await self._answer(exchange, call, route, Sent(route, scope["query_string"], b""), None)
            else:
                await exchange.reply(await self._page(exchange, page, name, method, bool(route)))
        except CallerGoneError:
            self._runner.abandoned(call)
        except Exception as error:
            await self._refuse(exchange, call, error)
        else:
            if page != "HttpHealth":
                self._runner.answered(call)

    async def _posted(self, exchange: Exchange, route: Route, query: bytes, headers: Any, claim: Claim) -> Sent:
        with self._runner.jobs.taken():
            chunks = await exchange.body(int(headers.get(b"content-length", 0)), claim)

        def read() -> Sent:
            return Sent(route, query, b"".join(chunks))

        if sum(map(len, chunks)) <= BRIEF_REQUEST_BYTES:
            return read()
        async with self._parsing:
            sent = await asyncio.to_thread(read)
            claim.hold_request(sent.memory)
        return sent

    async def _answer(self, exchange: Exchange, call: Call, route: Route, sent: Sent, claim: Claim | None) -> None:
        version = self._catalog.find(call.index or "", str(sent.subjects.get("version", "")))
        exchange.headers.append((VERSION_HEADER, version.info.version.encode()))
        job = HttpJob(route, sent, version, call, self._runner.threads)
        if reply := job.at_once():
            return await exchange.reply(reply)
        with nullcontext(claim) if claim else Claim(self._runner.memory) as held:
            await exchange.while_connected(
                self._runner.run(job, held, lambda part: exchange.reply(part, last=job.done))
            )

    async def _page(self, exchange: Exchange, page: str, name: str, method: str, takes_post: bool) -> bytes:
        """Every reply that is not a query's."""
        if page == "HttpOther":
            raise Refusal(UsageError(f"there is nothing at this path; the server has {_PATHS}"), StatusCode.NOT_FOUND)
        if method not in ("GET", "HEAD"):
            exchange.headers.append((b"allow", METHODS if takes_post else METHODS.replace(b"POST, ", b"")))
            if method != "OPTIONS":
                raise HttpRefusal(405, UsageError(f"this path does not take {method:.20}"))
            return b""
        document: Any
        if page == "HttpHealth":
            if self.stopping or not self._catalog.is_whole():
                raise Refusal(UnavailableError("the server is stopping" if self.stopping else "an index cannot answer"))
            document = {"status": "serving"}
        elif page == "HttpOpenApi":
            document = openapi.description(list(self._catalog.served))
        elif page == "HttpListIndexes":
            now = {name: served.current for name, served in self._catalog.served.items()}
            document = [{"name": name} | (facts_of(one.index, False) if one else {}) for name, one in now.items()]
        else:
            version = self._catalog.find(name)
            version.check()
            document = {"name": name} | await asyncio.to_thread(facts_of, version.index)
            version.check()
        return as_json(document) + b"\n"

    async def _refuse(self, exchange: Exchange, call: Call, error: Exception) -> None:
        failure = self._runner.failed(call, error)
        if exchange.started:
            return  # the connection closes inside the array, which no client can take for a whole answer
        status = status_of(error, failure)
        if status == 401:
            exchange.headers.append((b"www-authenticate", b"Bearer"))
        await exchange.reply(as_json(document_of(failure)) + b"\n", status)


def _caller(scope: Any) -> str:
    return join_address(*scope["client"]) if scope.get("client") else "-"


@lru_cache(128)
def _destination(path: str) -> tuple[str, str, Route | None]:
    """The call's name in the metrics, the index's name, and the route if it is a query."""
    parts = path.removesuffix("/").split("/")
    if len(parts) in (3, 4) and parts[1] == "v1" and parts[2]:
        if len(parts) == 3:
            return "HttpDescribe", parts[2], None
        if route := ROUTES.get(parts[3]):
            return f"Http{route.kind}", parts[2], route
    return _PAGES.get("/".join(parts), "HttpOther"), "", None
