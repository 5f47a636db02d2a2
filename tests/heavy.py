"""Calls that would hurt a server, and ways to see whether they did. The benchmarks use them too."""

import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np

import kdstore
from kdstore.v1 import codec
from kdstore.v1 import kdstore_pb2 as pb


def build(path, count):
    columns = {"id": np.arange(count), "name": np.char.add("n", np.arange(count).astype(str))}
    kdstore.build(np.random.default_rng(0).random((count, 3)), path, columns=columns).close()


def _batch(request, count, **arrays):
    request.dimensions = 3
    return codec.fill(request, coordinates=np.random.default_rng(1).random((count, 3)), **arrays)


def slow_calls(index=""):
    """(method, request) by name. Each is long work that a server cannot tell from its first queries."""
    none_passes = [pb.Condition(other_than=pb.Condition(column="id", values=[str(-n)])) for n in range(1, 500)]
    none_passes.append(pb.Condition(column="id", values=["-1"]))
    radii = np.repeat([0, 0.5], [20_000, 40_000])
    return {
        "Count: 20,000 radii of 0, then 40,000 large": (
            "Count",
            _batch(pb.CountRequest(index=index, p=3), 60_000, radii=radii),
        ),
        "one point, 500 conditions": ("Query", _batch(pb.QueryRequest(index=index, where=none_passes), 1)),
        "brute force at p=3": (
            "Query",
            _batch(pb.QueryRequest(index=index, p=3, algorithm="ALGORITHM_BRUTE"), 100_000),
        ),
    }


def huge_request(index=""):
    return _batch(pb.QueryRequest(index=index, k=10), 59 * 2**20 // 24)


def wide_radius(index="", **fields):
    return _batch(pb.RadiusRequest(index=index, radii=[0.5], **fields), 200)


def stall(server, method, request, count, streams):
    """Send a request on each of some streams, and read nothing until the ExitStack closes."""
    start, data = server.channel.stream_stream(f"/kdstore.v1.KdStoreService/{method}"), request.SerializeToString()
    calls = [start(iter([data])) for _ in range(count)]
    for call in calls:
        streams.callback(call.cancel)
    return calls


def seconds_until_idle(server):
    """Until the last 20 ms in which the worker kept a core busy."""
    (worker,) = server.workers
    began = busy_until = time.perf_counter()
    while time.perf_counter() < busy_until + 0.5:
        before = sum(worker.cpu_times()[:2])
        time.sleep(0.02)
        if sum(worker.cpu_times()[:2]) - before > 0.015:
            busy_until = time.perf_counter()
    return busy_until - began


@contextmanager
def peak_private_bytes(process):
    """Yields an object whose `before`, `most` and `growth` are set afterwards."""

    def private():
        memory = process.memory_info()
        return memory.rss - memory.shared

    def watch():
        while not ended.wait(0.005):
            peak.most = max(peak.most, private())

    peak, ended = SimpleNamespace(before=private(), most=private()), threading.Event()
    (watcher := threading.Thread(target=watch)).start()
    try:
        yield peak
    finally:
        ended.set()
        watcher.join()
        peak.growth = peak.most - peak.before
