"""A job that came as a URL and perhaps a body, and is answered with one JSON array."""

from collections.abc import Iterator

import numpy as np

from kdstore.spaces.metrics import METRICS
from kdstore.spaces.ranges import check_coordinates
from kdstore.v1.protocol import MAX_REPLY_BYTES
from kdstore_server.answering.job import Job
from kdstore_server.answering.request import Request
from kdstore_server.answering.slices import Results
from kdstore_server.catalog import Version
from kdstore_server.http.records import records_of
from kdstore_server.http.requests import Options, options_of, request_of
from kdstore_server.http.routes import Route
from kdstore_server.http.sent import Sent


class HttpJob(Job):
    _options: Options

    def __init__(self, route: Route, sent: Sent, version: Version, threads: int) -> None:
        self._route, self._sent = route, sent
        super().__init__(version, sent.size, threads)

    def read(self, brief: bool) -> Request:
        route, sent, info = self._route, self._sent, self.version.info
        self._options = self.brief_options((route.kind, sent.key), len(sent.key)) if brief else self.read_options(brief)
        request = request_of(route, sent.subjects, self._options, info)
        if not brief and "point" in route.required:  # now, as a status cannot be taken back once it is sent
            check_coordinates(np.asarray(request.subjects), "query", METRICS[info.metric])
        return request

    def read_options(self, brief: bool) -> Options:
        return options_of(self._route, self._sent.options(), self.version.index, self.threads, brief)

    def write(self, request: Request, results: Results) -> Iterator[bytes | None]:
        """Nothing is sent until the array is whole or over 4 MiB, so that most failures can still get their status."""
        held: list[bytes] = []
        size, joint = 0, b"["
        for placed in results:
            if placed is None:
                yield None
                continue
            for records in records_of(self.version.index, request, self._options.layout, *placed):
                if size > MAX_REPLY_BYTES:
                    yield b"".join(held)
                    held, size = [], 0
                if len(records) > len(b"[]"):
                    held += joint, records[1:-1]
                    size, joint = size + len(records), b","
        self.done = True
        yield b"".join(held) + (b"[]\n" if joint == b"[" else b"]\n")
