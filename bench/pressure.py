"""A server under callers that would hurt it: its memory, how soon it stops, and one-point calls beside heavy ones.

python -m bench.pressure
"""

import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import grpc
import numpy as np
import orjson

import kdstore
from bench.timing import duration, machine, print_table, timed
from kdstore.v1 import kdstore_pb2 as pb
from kdstore.v1.kdstore_pb2_grpc import KdStoreServiceStub
from tests import heavy
from tests.serving import serve
from tests.web import call

POINTS = 2_000_000
HEAVY_CALLERS = 8


@contextmanager
def repeated(action: Callable[[], object], threads: int) -> Iterator[None]:
    def repeat() -> None:
        while not ended.is_set():
            with suppress(grpc.RpcError):
                action()

    ended, callers = threading.Event(), [threading.Thread(target=repeat) for _ in range(threads)]
    for caller in callers:
        caller.start()
    try:
        yield
    finally:
        ended.set()
        for caller in callers:
            caller.join()


def lookups(address: str, seconds: float) -> list[float]:
    """The times of one-point calls. It runs in a process of its own, where no heavy caller holds the interpreter."""
    stub = KdStoreServiceStub(grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]))
    ask, times, end = partial(stub.Query, pb.QueryRequest(coordinates=[0.5] * 3, k=5)), [], time.monotonic() + seconds
    ask()
    while time.monotonic() < end:
        times.append(timed(ask)[0])
        time.sleep(0.002)
    return times


def beside_heavy_calls(server: Any) -> Iterator[list[str]]:
    def raw(method: str, request: Any) -> Callable[[], object]:
        return partial(server.channel.unary_unary(f"/kdstore.v1.KdStoreService/{method}"), request.SerializeToString())

    def streamed(method: str, request: Any) -> Callable[[], object]:
        start, data = server.channel.stream_stream(f"/kdstore.v1.KdStoreService/{method}"), request.SerializeToString()
        return lambda: sum(1 for _ in start(iter([data]), timeout=2))

    body = orjson.dumps({"points": np.random.default_rng(0).random((500_000, 3)).tolist(), "radius": 0})
    with get_context("spawn").Pool(1) as other:
        for name, (method, request) in heavy.slow_calls().items():
            late = 0.0
            for _ in range(3):
                with suppress(grpc.RpcError):
                    raw(method, request)(timeout=1)
                late = max(late, heavy.seconds_until_idle(server))
            with repeated(partial(raw(method, request), timeout=2), HEAVY_CALLERS):
                yield [name, duration(late), *percentiles(other.apply(lookups, (server.address, 6)))]
        others = {
            "requests of 59 MiB": streamed("StreamQuery", heavy.huge_request()),
            "radius searches with text, read at full speed": streamed(
                "StreamRadius", heavy.wide_radius(columns=["name"])
            ),
            "HTTP bodies of 30 MB": partial(call, server, "/v1/index/count", body),
        }
        for name, action in others.items():
            with repeated(action, HEAVY_CALLERS):
                yield [name, "", *percentiles(other.apply(lookups, (server.address, 6)))]


def percentiles(times: list[float]) -> list[str]:
    return [duration(np.percentile(times, share)) for share in (50, 99)]


def memory(index: Path) -> Iterator[list[str]]:
    cases = {
        "12 unread requests of 59 MiB": ("StreamQuery", heavy.huge_request(), 12),
        "48 unread requests of 59 MiB": ("StreamQuery", heavy.huge_request(), 48),
        "40 stalled radius readers": ("StreamRadius", heavy.wide_radius(), 40),
        "400 stalled radius readers": ("StreamRadius", heavy.wide_radius(), 400),
    }
    for name, (method, request, count) in cases.items():
        with serve(index) as server, ExitStack() as streams:
            with heavy.peak_private_bytes(server.workers[0]) as peak:
                heavy.stall(server, method, request, count, streams)
                time.sleep(8)
            assert server.stub.Query(pb.QueryRequest(coordinates=[0.5] * 3, k=500), timeout=5).hits.counts == [500]
            yield [name, f"{peak.before / 1e6:.0f} MB", f"{peak.most / 1e6:.0f} MB"]


def idle_share(folder: Path) -> str:
    folder.mkdir()
    small = kdstore.build(np.zeros((1, 2)))
    for number in range(300):
        small.save(folder / f"{number}.h5")
    with serve(folder) as server:
        before = sum(server.workers[0].cpu_times()[:2])
        time.sleep(10)
        return f"{(sum(server.workers[0].cpu_times()[:2]) - before) / 10:.1%}"


def main() -> None:
    print(machine())
    with tempfile.TemporaryDirectory() as name:
        heavy.build(index := Path(name, "index.h5"), POINTS)
        with serve(index, "--http", 0) as server:
            header = ["heavy calls", "work after a deadline", "one point, median", "p99"]
            print_table(header, beside_heavy_calls(server))
        print_table(["callers", "private memory before", "peak"], memory(index))
        print(f"\n300 idle indexes take {idle_share(Path(name, 'many'))} of a core.")


if __name__ == "__main__":
    main()
