"""The log of calls. A line has no text that the caller chose, so it can hold neither a token nor coordinates."""

import asyncio
import time
from collections.abc import Callable

from kdstore_server.catalog.names import Catalog
from kdstore_server.logs import log
from kdstore_server.settings import Settings

_LINES, _WINDOW_SECONDS = 20, 10.0  # the most slow or refused calls that are logged in so long


class Call:
    """One request, as far as it is known."""

    __slots__ = ("_caller", "_find_caller", "began", "id", "index", "method", "queries")

    def __init__(self, method: str, find_caller: Callable[[], str]) -> None:
        self.method, self._find_caller, self._caller, self.began = method, find_caller, "", time.perf_counter()
        self.index: str | None = None  # as the request names it
        self.id, self.queries = "", 0

    def caller(self) -> str:
        """The address is remembered, because gRPC forgets it once the call is cancelled."""
        self._caller = self._caller or self._find_caller()
        return self._caller


class CallLog:
    def __init__(self, settings: Settings, catalog: Catalog) -> None:
        self._catalog, self._all, self._slow_seconds = catalog, settings.access_log, settings.slow_call
        self._in_window = 0

    def note(self, call: Call, seconds: float, status: str, refused: bool = False) -> None:
        slow = seconds >= self._slow_seconds
        if self._all or ((slow or refused) and self._has_room()):
            index = "" if call.index is None else self._catalog.known_name(call.index)
            facts = {"method": call.method, "status": status, "caller": call.caller(), "index": index or "-"}
            fields = facts | {"queries": call.queries, "seconds": round(seconds, 6)}
            kind = "refused call" if refused else "slow call" if slow else "call"
            text = " ".join(f"{name}={value}" for name, value in fields.items())
            log.info("%s: %s", kind, text, extra={"fields": fields})

    def _has_room(self) -> bool:
        if not self._in_window:
            asyncio.get_running_loop().call_later(_WINDOW_SECONDS, self._end_window)
        self._in_window += 1
        return self._in_window <= _LINES

    def _end_window(self) -> None:
        if self._in_window > _LINES:
            log.info(
                "%s more slow or refused calls in %g s were not logged",
                f"{self._in_window - _LINES:,}",
                _WINDOW_SECONDS,
            )
        self._in_window = 0
