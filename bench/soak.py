"""Endurance: mixed calls, bad requests and greedy callers against a server whose indexes keep being rebuilt.

    python -m bench.soak [SECONDS]

Exits 1 on a wrong answer, a failed valid call, or growth in the worker's memory, file handles or maps.
"""

import itertools
import shutil
import signal
import socket
import statistics
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
import grpc
import numpy as np
import psutil

import kdstore
from bench.timing import print_table
from kdstore.base.arrays import Floats, Ints
from kdstore.v1 import codec
from kdstore.v1 import kdstore_pb2 as pb
from kdstore.v1.kdstore_pb2_grpc import KdStoreServiceStub
from kdstore_client import connect
from tests import heavy
from tests.serving import serve, wait_for

POINTS, QUERIES, K, RADIUS = 20_000, 200, 5, 0.05
SWAP_SECONDS = 2.0
SETTLING_SECONDS = 60  # in a shorter run, the worker's heap is still growing to fit its first large calls
# Allowed from the run's second quarter to its last. Memory follows the calls in flight, so it needs slack.
GROWTH = {"private MB": 60, "file handles": 6, "mapped index files": 2}


class Generation:
    """One build of the index, with brute-force answers to the fixed queries."""

    def __init__(self, seed: int, queries: Floats) -> None:
        self.name, self.points = f"g{seed}", np.random.default_rng(seed).random((POINTS, 3))
        distances = np.sqrt(sum((queries[:, None, axis] - self.points[:, axis]) ** 2 for axis in range(3)))
        self.rows: Ints = np.argsort(distances, axis=1, kind="stable")[:, :K]
        self.distances: Floats = np.take_along_axis(distances, self.rows, axis=1)
        self.counts: Ints = (distances <= RADIUS).sum(axis=1)

    def publish(self, path: Path) -> None:
        kdstore.build(self.points, path, labels=[self.name] * POINTS).close()


class Callers:
    """Each public method makes one kind of call, and asserts on its outcome."""

    def __init__(self, server: Any, queries: Floats, generations: list[Generation]) -> None:
        self._server, self._queries, self._generations = server, queries, generations
        self._remote, self._random = connect(f"{server.address}/soak"), np.random.default_rng(0)

    def one_point(self) -> None:
        self._batch(1)

    def big_batch(self) -> None:
        self._batch(140_000)

    def balls(self) -> None:
        listed = np.diff(self._remote.radius(self._queries, RADIUS).offsets)
        for counts in (listed, self._remote.count(self._queries, RADIUS)):
            assert any(np.array_equal(counts, each.counts) for each in self._generations)

    def snapshot(self) -> None:
        with self._remote.snapshot() as view:
            (name,) = set(view.classify(self._queries).labels)
            time.sleep(0.2)
            rows = view.query(self._queries, K)[1]
            assert any(each.name == name and np.array_equal(rows, each.rows) for each in self._generations)
            assert set(view.take(rows)["label"].flat) == {name}

    def bad_requests(self) -> None:
        bad, good = (pb.QueryRequest(index="soak", coordinates=point) for point in ([0, np.nan, 0], self._queries[0]))
        *refused, answered = self._server.stub.StreamQuery(iter([bad, pb.QueryRequest(index="soak", k=1), good]))
        assert [reply.header.error.type for reply in refused] == ["DataError", "DataError"]
        assert any(answered.hits.rows == [each.rows[0, 0]] for each in self._generations)

    def dropped_connections(self) -> None:
        request = codec.fill(pb.RadiusRequest(index="soak", dimensions=3, radii=[9]), coordinates=self._queries)
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        with grpc.insecure_channel(self._server.address, options) as channel:
            assert not next(KdStoreServiceStub(channel).StreamRadius(iter([request]))).header.last
        host, port = self._server.address.split(":")
        socket.create_connection((host, port)).close()

    def greedy_callers(self) -> None:
        with ExitStack() as streams:
            heavy.stall(self._server, "StreamQuery", heavy.huge_request("soak"), 1, streams)
            heavy.stall(self._server, "StreamRadius", heavy.wide_radius("soak"), 3, streams)
            time.sleep(0.5)

    def _batch(self, count: int) -> None:
        picked = self._random.integers(QUERIES, size=count)
        distances, rows = self._remote.query(self._queries[picked], K)
        assert any(
            np.array_equal(rows, each.rows[picked]) and np.array_equal(distances, each.distances[picked])
            for each in self._generations
        )


class Others:
    """Calls and changes that concern the other indexes in the server's folder."""

    def __init__(self, server: Any, folder: Path) -> None:
        self._server, self._folder, self._slow_calls = (
            server,
            folder,
            itertools.cycle(heavy.slow_calls("wide").values()),
        )

    @staticmethod
    def fill(folder: Path) -> None:
        heavy.build(folder / "wide.h5", 1_000_000)
        kdstore.build([[0.0]], folder / "long.h5", columns={"text": ["x" * 50_000]}).close()

    def expired_calls(self) -> None:
        method, request = next(self._slow_calls)
        assert getattr(self._server.stub, method).future(request, timeout=0.2).code().name in (
            "DEADLINE_EXCEEDED",
            "OK",
        )

    def long_text(self) -> None:
        call = self._server.stub.Take.future(pb.TakeRequest(index="long", rows=[0] * 16_384))
        assert call.code().name == "RESOURCE_EXHAUSTED"

    def passing_sets(self) -> None:
        """Its manifest arrives first."""
        with tempfile.TemporaryDirectory() as elsewhere:
            kdstore.build(np.arange(100.0), elsewhere, shards=2).close()
            (passing := self._folder / "passing").mkdir()
            Path(elsewhere, "manifest.json").replace(passing / "manifest.json")
            time.sleep(0.3)
            shutil.copytree(elsewhere, passing, dirs_exist_ok=True)
        wait_for(lambda: self._listed() == 4)
        assert connect(f"{self._server.address}/passing").query([7.2])[1].item() == 7
        shutil.rmtree(passing)
        wait_for(lambda: self._listed() == 3)

    def _listed(self) -> int:
        return len(self._server.stub.ListIndexes(pb.ListIndexesRequest()).indexes)


def usage(worker: psutil.Process) -> tuple[float, int, int]:
    memory = worker.memory_info()
    maps = Path(f"/proc/{worker.pid}/maps").read_text().splitlines()
    files = {line.split()[4] for line in maps if "soak.h5" in line}
    return (memory.rss - memory.shared) / 1e6, worker.num_fds(), len(files)


@click.command(help=__doc__)
@click.argument("seconds", default=600, type=click.IntRange(4, 86_400))
def main(seconds: int) -> None:
    queries = np.random.default_rng(99).random((QUERIES, 3))
    generations = [Generation(seed, queries) for seed in range(3)]
    done: Counter[str] = Counter()
    faults: list[str] = []
    samples: list[tuple[float, int, int]] = []

    def repeat(name: str, action: Callable[[], object], pause: float) -> None:
        while time.monotonic() < end:
            try:
                action()
                done[name] += 1
            except Exception:
                faults.append(traceback.format_exc())
            time.sleep(pause)

    with tempfile.TemporaryDirectory() as folder:
        generations[-1].publish(path := Path(folder) / "soak.h5")
        Others.fill(path.parent)
        with serve(folder) as server:
            callers, others = Callers(server, queries, generations), Others(server, path.parent)
            (worker,) = server.workers
            actions = [
                ("one-point calls", callers.one_point, 0.001),
                ("big batches", callers.big_batch, 0.3),
                ("radius and count calls", callers.balls, 0.05),
                ("snapshots", callers.snapshot, 0.05),
                ("streams with bad requests", callers.bad_requests, 0.05),
                ("dropped connections", callers.dropped_connections, 0.3),
                ("groups of callers that do not read", callers.greedy_callers, 3),
                ("calls that expire", others.expired_calls, 1),
                ("calls for too much text", others.long_text, 0.5),
                ("shard sets that come and go", others.passing_sets, 2),
                ("SIGHUPs", lambda: server.process.send_signal(signal.SIGHUP), 1),
                ("rebuilds", lambda: generations[done["rebuilds"] // 2 % 3].publish(path), SWAP_SECONDS),  # each twice
                ("samples", lambda: samples.append(usage(worker)), seconds / 200),
            ]
            end = time.monotonic() + seconds
            threads = [threading.Thread(target=repeat, args=action) for action in actions]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
            expected = (" info [", "compiling", "cannot load passing")
            faults += [line for line in server.log.splitlines() if not any(words in line for words in expected)]
            done["swaps"] = server.log.count("serving soak") - 1

    rows = [(name, f"{count:,}") for name, count in done.items() if name != "samples"]
    rows.append(("wrong answers or failed valid calls", str(len(faults))))
    for (name, allowed), series in zip(GROWTH.items(), zip(*samples, strict=True), strict=True):
        quarter = len(series) // 4
        early, late = statistics.median(series[quarter : 2 * quarter]), statistics.median(series[-quarter:])
        rows.append((f"{name}, second quarter and last", f"{early:.0f}, {late:.0f}"))
        if late - early > allowed and (seconds >= SETTLING_SECONDS or name != "private MB"):
            faults.append(f"{name} grew")
    print_table((f"{seconds} s soak", "count"), rows)
    sys.exit("\n".join(faults[:5]) or None)


if __name__ == "__main__":
    main()
