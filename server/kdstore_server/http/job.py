"""A job that came as a URL and perhaps a body, and is answered with one JSON array."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from kdstore.interface.search import NotBriefError
from kdstore.spaces.metrics import METRICS
from kdstore.spaces.ranges import check_coordinates
from kdstore.v1.protocol import MAX_REPLY_BYTES
from kdstore_server.answering.call_log import Call
from kdstore_server.answering.job import BRIEF_OPTION_BYTES, Job
from kdstore_server.answering.request import Request
from kdstore_server.answering.slices import Results
from kdstore_server.catalog.version import Version
from kdstore_server.http.records import layout_of, records_of
from kdstore_server.http.requests import Options, radii_of, request_of, search_of, shown_of
from kdstore_server.http.routes import Route
from kdstore_server.http.sent import Sent


class HttpJob(Job):
    _options: Options

    def __init__(self, route: Route, sent: Sent, version: Version, call: Call, threads: int) -> None:
        self._route, self._sent = route, sent
        super().__init__(version, call, sent.size, threads)

    def read(self, brief: bool) -> Request:
        route, sent, info = self._route, self._sent, self.version.info
        if brief and len(sent.key) > BRIEF_OPTION_BYTES:
            raise NotBriefError
        self._brief = brief
        self._options = self.kept((route.kind, sent.key), self._read_options) if brief else self._read_options()
        request = request_of(route, sent.subjects, self._options, info)
        if not brief and "point" in route.required:  # now, as a status cannot be taken back once it is sent
            check_coordinates(np.asarray(request.subjects), "query", METRICS[info.metric])
        return request

    def drop_request(self) -> None:
        self._sent.clear()
        del self._options

    def _read_options(self) -> Options:
        """A request with a new filter mostly has a layout that was seen before."""
        route, given, index, brief = self._route, self._sent.options(), self.version.index, self._brief
        search, shown = search_of(route, given, index, self.threads, brief), shown_of(given)
        if search.column is not None:
            shown = (search.column, *search.more_columns), *shown[1:]
        make = partial(layout_of, route, index, *shown, brief)
        layout = self.kept((route.kind, shown), make) if brief else make()
        return Options(search, layout, radii_of(route, given, index.info))

    def write(self, request: Request, results: Results) -> Iterator[bytes | None]:
        """Nothing is sent until the array is whole or over 4 MiB, so that most failures can still get their status."""
        held: list[bytes] = []
        size, opened, layout, row_count = 0, False, self._options.layout, self.version.info.row_count
        for placed in results:
            if placed is None:
                yield None
                continue
            for records in records_of(request, layout, *placed, row_count):
                if size > MAX_REPLY_BYTES:
                    yield b"".join(held)
                    held, size = [], 0
                held.append(records if opened else b"[" + records[1:])
                size, opened = size + len(records), True
                self.written += len(records)
        self.done = True
        yield b"".join(held) + b"]\n" if opened else b"[]\n"
