"""The processor time that a server spends on a lookup, with 64 calls in flight from a compiled client.

A call asks for the 5 cities nearest to a point, in one country, with two columns. It needs h2load (Debian's
nghttp2-client). Redis is measured too if redis-server and redis-benchmark are installed.
"""

import itertools
import json
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import psutil

import kdstore
from bench.timing import data_file, duration, machine, print_table
from bench.wrapped import read_places
from kdstore.v1 import kdstore_pb2 as pb
from kdstore.v1.protocol import SERVICE, probe_port
from tests.serving import serve, wait_for

IN_FLIGHT, K, COUNTRY, COLUMNS = 64, 5, "FR", ["name", "admin1"]
POINTS = np.random.default_rng(0).uniform((44, -1), (49, 6), (2000, 2)).round(5).tolist()  # in France
REDIS_RADIUS_KM = 25  # GEOSEARCH needs one; this holds K cities for the point that it is asked about

Load = Callable[[int], None]  # makes so many calls


def h2load(connections: int, arguments: list[str], calls: int) -> None:
    command = f"h2load -n {calls} -c {connections} -m {IN_FLIGHT // connections}".split()
    report = subprocess.run([*command, *arguments], capture_output=True, text=True, check=True).stdout
    assert f"{calls} 2xx" in report, report


def http_load(urls: list[str], listing: Path, connections: int = IN_FLIGHT) -> Load:
    """Each connection goes through all the URLs."""
    listing.write_text("\n".join(urls))
    return partial(h2load, connections, ["--h1", "-i", str(listing)])


def grpc_load(address: str, method: str, message: Any, body: Path, connections: int) -> Load:
    """h2load sends one body, so these calls all ask about one point."""
    body.write_bytes(struct.pack(">BI", 0, message.ByteSize()) + message.SerializeToString())
    headers = ["-H", "content-type: application/grpc", "-H", "te: trailers"]
    return partial(h2load, connections, ["-d", str(body), *headers, f"http://{address}/{method}"])


@contextmanager
def started(command: Callable[[int], list[Any]]) -> Iterator[tuple[psutil.Process, int]]:
    """A server on a free port, once it listens."""

    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    port = probe_port("127.0.0.1", 0)
    with psutil.Popen(list(map(str, command(port))), stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(listens)
            yield process, port
        finally:
            process.terminate()


def fetched(url: str) -> Any:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
        return json.load(reply)


def redis(stack: ExitStack, cities: Path) -> tuple[psutil.Process, Load]:
    """Each country has its own key, and a member's name holds both columns."""
    process, port = stack.enter_context(
        started(lambda port: ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""])
    )
    lines = (
        f"GEOADD {cc} {place['lon']} {place['lat']} {json.dumps('|'.join(str(place[c]) for c in ['row', *COLUMNS]))}\n"
        for cc, own in read_places(cities).items()
        for place in own
    )
    subprocess.run(["redis-cli", "-p", str(port), "--pipe"], input="".join(lines).encode(), capture_output=True)
    lat, lon = POINTS[0]  # redis-benchmark repeats one command
    search = f"GEOSEARCH {COUNTRY} FROMLONLAT {lon} {lat} BYRADIUS {REDIS_RADIUS_KM} km ASC COUNT {K} WITHDIST"
    assert len(subprocess.check_output(["redis-cli", "-p", str(port), *search.split()]).splitlines()) == 2 * K

    def load(calls: int) -> None:
        options = f"-p {port} -c {IN_FLIGHT} -n {calls} -q {search}"
        subprocess.run(["redis-benchmark", *options.split()], capture_output=True, check=True)

    return process, load


def contenders(stack: ExitStack, cities: Path, folder: Path) -> dict[str, tuple[psutil.Process, Load]]:
    kdstore.build(cities, folder / "cities.h5", metric="geo").close()
    server = stack.enter_context(serve(folder / "cities.h5", "--http", 0))
    (worker,) = server.workers
    echo = stack.enter_context(
        psutil.Popen([sys.executable, "-m", "bench.echo"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    )
    wrapped, port = stack.enter_context(started(lambda port: [sys.executable, "-m", "bench.wrapped", cities, port]))

    where = [pb.Condition(column="cc", values=[COUNTRY])]
    message = pb.QueryRequest(coordinates=POINTS[0], k=K, where=where, columns=COLUMNS)
    options = f"k={K}&where=cc={COUNTRY}&columns={','.join(COLUMNS)}"
    own = [f"{server.http_url}/v1/cities/query?point={lat},{lon}&{options}" for lat, lon in POINTS]
    serial = itertools.count(100)
    unseen = [f"{url}&where=lat!={next(serial)}" for _ in range(25) for url in own]  # more than the server keeps
    theirs = [f"http://127.0.0.1:{port}/query?lat={lat}&lon={lon}&k={K}&cc={COUNTRY}" for lat, lon in POINTS]
    rows = server.stub.Query(message).hits.rows[:]
    assert all([hit["row"] for hit in fetched(urls[0])] == rows for urls in (own, unseen, theirs))

    floor = partial(grpc_load, f"127.0.0.1:{int(echo.stdout.readline())}", "Echo/Unary", message, folder / "echo")
    query = partial(grpc_load, server.address, f"{SERVICE}/Query", message, folder / "query")
    found = {
        "bare grpcio echo, 8 connections": (echo, floor(8)),
        "kdstore over gRPC, 8 connections": (worker, query(8)),
        "bare grpcio echo, 1 connection": (echo, floor(1)),
        "kdstore over gRPC, 1 connection": (worker, query(1)),
        "SciPy behind FastAPI": (wrapped, http_load(theirs, folder / "theirs")),
        "kdstore over HTTP": (worker, http_load(own, folder / "own")),
        "kdstore over HTTP, a new filter each call, 1 connection": (worker, http_load(unseen, folder / "unseen", 1)),
    }
    if shutil.which("redis-server") and shutil.which("redis-benchmark"):
        found["Redis GEOSEARCH"] = redis(stack, cities)
    return found


def cost(process: psutil.Process, load: Load, calls: int) -> float:
    before = sum(process.cpu_times()[:2])
    load(calls)
    return (sum(process.cpu_times()[:2]) - before) / calls


def row(name: str, seconds: dict[str, float]) -> list[str]:
    own, ratio = seconds[name], ""
    if "over gRPC" in name:
        ratio = f"**{own / seconds[name.replace('kdstore over gRPC', 'bare grpcio echo')]:.2f}** times the echo's time"
    elif "over HTTP" in name or "Redis" in name:
        ratio = f"**{seconds['SciPy behind FastAPI'] / own:.1f}** times FastAPI's calls"
    return [name, duration(own), ratio]


@click.command(help=__doc__)
@click.option("--calls", default=20_000, type=click.IntRange(1000, 10**6), help="In each round.")
@click.option("--rounds", default=7, type=click.IntRange(1, 100))
def main(calls: int, rounds: int) -> None:
    if not shutil.which("h2load"):
        print("skipped: h2load is not installed")
    elif cities := data_file("cities.csv"):
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            servers = contenders(stack, cities, Path(folder))
            costs = [[cost(*server, calls) for server in servers.values()] for _ in range(rounds)]
        seconds = dict(zip(servers, np.median(costs, axis=0), strict=True))
        print(machine())
        print_table(["server", "processor time a call", "ratio"], (row(name, seconds) for name in seconds))


if __name__ == "__main__":
    main()
