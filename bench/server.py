"""What the server adds to a query: against a bare grpcio echo, and against peers called in process.

python -m bench.server
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import Any

import click
import grpc
import numpy as np

import kdstore
from bench import peers
from bench.timing import duration, machine, print_table, race, timed
from kdstore.base.arrays import Floats
from kdstore.v1 import kdstore_pb2 as pb
from kdstore_client import connect
from tests.serving import serve

K = 10
ECHO_CODEC = methodcaller("SerializeToString"), pb.QueryRequest.FromString
Row = tuple[str, str, str, str]


@contextmanager
def echo_channel() -> Iterator[grpc.Channel]:
    with subprocess.Popen([sys.executable, "-m", "bench.echo"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as echo:
        assert echo.stdout
        yield grpc.insecure_channel(f"127.0.0.1:{int(echo.stdout.readline())}", [("grpc.enable_http_proxy", 0)])


def unary(server: Any, voter: Any, echo: grpc.Channel, queries: Floats, rounds: int) -> Iterator[Row]:
    requests = [pb.QueryRequest(coordinates=query, k=K) for query in queries[:500]]
    calls: dict[str, tuple[Any, Any]] = {
        "echo": (echo.unary_unary("/Echo/Unary", *ECHO_CODEC), requests),
        "generated stub": (server.stub.Query, requests),
        "Classify": (voter.stub.Classify, [pb.ClassifyRequest(coordinates=query, k=K) for query in queries[:500]]),
        "Python client": (partial(connect(server.address).query, k=K), queries[:500]),
    }
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):  # in turn, so that noise falls on all alike
        for name, (call, arguments) in calls.items():
            times[name] += [timed(partial(call, argument))[0] for argument in arguments]

    def summary(seconds: list[float]) -> str:
        return f"{duration(np.median(seconds))} (p99 {duration(np.percentile(seconds, 99))})"

    floor = times.pop("echo")
    for name, own in times.items():
        ratio = f"{np.median(own) / np.median(floor):.2f} times as long"
        yield f"one-point unary call, {name}", summary(own), f"echo: {summary(floor)}", ratio


def streamed(server: Any, echo: grpc.Channel, queries: Floats, rounds: int) -> Row:
    requests = [pb.QueryRequest(coordinates=query, k=K) for query in queries[:2000]]

    def rate(call: Any) -> float:
        return len(requests) / timed(lambda: list(call(iter(requests))))[0]

    bare = echo.stream_stream("/Echo/Stream", *ECHO_CODEC)
    own, floor = np.median([(rate(server.stub.StreamQuery), rate(bare)) for _ in range(rounds)], axis=0)
    return "one-point stream messages", f"{own:,.0f} / s", f"echo: {floor:,.0f} / s", f"{own / floor:.0%} of the rate"


def bulk(server: Any, points: Floats, queries: Floats) -> Row:
    ask = partial(connect(server.address).query, queries, K)
    leaders = peers.fastest(points, queries, {K: ask()[0]})[K]  # which also checks the answers
    with peers.limited_to(1):
        times = race({"": ask} | {peer.name: partial(peer.search, index, queries, K, 1) for peer, index in leaders})
    own, name = times.pop(""), min(times, key=times.__getitem__)
    against = f"{name} in process: {duration(times[name])}"
    return "1M queries, Python client", duration(own), against, f"{times[name] / own:.1f} times as fast"


@click.command(help=__doc__)
@click.option("--rounds", default=30, type=click.IntRange(1, 100), help="Repeats of the one-point measurements.")
def main(rounds: int) -> None:
    points, queries = np.random.default_rng(0).random((2, 1_000_000, 3))
    with tempfile.TemporaryDirectory() as folder:
        kdstore.build(points, path := Path(folder) / "bench.h5").close()
        kdstore.build(points, labelled := Path(folder) / "labelled.h5", labels=(10 * points[:, 0]).astype(int)).close()
        with serve(path, "--threads", 1) as server, serve(labelled) as voter, echo_channel() as echo:
            rows = [*unary(server, voter, echo, queries, rounds), streamed(server, echo, queries, rounds)]
            rows.append(bulk(server, points, queries))
    print(machine())
    print_table((f"1M x 3, k={K}, one search thread", "kdstore over gRPC", "against", "ratio"), rows)


if __name__ == "__main__":
    main()
