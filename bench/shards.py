"""A shard set against the single file, in this process and on two Dask workers: python -m bench.shards [POINTS]."""

import logging
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
from distributed import Client, LocalCluster

import kdstore
from bench.timing import duration, machine, print_table, race, timed
from kdstore.base.arrays import Floats
from kdstore.base.machine import usable_cores

K = 10


def write_input(folder: Path, points: int, files: int) -> list[Path]:
    paths = [folder / f"{number}.npy" for number in range(files)]
    for number, path in enumerate(paths):
        np.save(path, np.random.default_rng(number).random(((points + number) // files, 3)))
    return paths


def scanned(paths: list[Path], query: Floats) -> Floats:
    """The K nearest rows by brute force."""
    sums = np.concatenate([np.square(np.load(path) - query).sum(axis=1) for path in paths])
    near = np.flatnonzero(sums <= np.partition(sums, K - 1)[K - 1])
    return near[np.argsort(sums[near], kind="stable")[:K]]


def measure(folder: Path, paths: list[Path], shards: int, queries: Floats, client: Client) -> Iterator[list[str]]:
    ways: dict[str, tuple[Path, dict[str, Any]]] = {
        "one file": (folder / "single.h5", {}),
        f"{shards} shards": (folder / "local", {"shards": shards}),
        f"{shards} shards, 2 workers": (folder / "cluster", {"shards": shards, "scheduler": client}),
    }
    seconds, indexes = {}, {}
    for name, (path, options) in ways.items():
        kdstore.build(write_input(Path(tempfile.mkdtemp(dir=folder)), 10_000, 2), path, **options).warm()
        seconds[name], indexes[name] = timed(partial(kdstore.build, paths, path, **options))

    expected = indexes["one file"].query(queries, K)
    assert all(np.array_equal(expected[1][row], scanned(paths, queries[row])) for row in range(2))
    visits = {}
    for name, index in indexes.items():
        assert all(map(np.array_equal, index.query(queries, K), expected)), f"{name} gave other answers"
        visits[name] = getattr(index, "visits", len(queries)) / len(queries)

    alone = race({name: partial(indexes[name].query, queries, K, threads=1) for name in list(ways)[:2]}, patience=10)
    together = race({name: partial(index.query, queries, K) for name, index in indexes.items()}, patience=15)
    one = race({name: partial(ask_singly, index, queries[:200]) for name, index in indexes.items()}, 2)

    def rate(times: dict[str, float], name: str) -> str:
        if name not in times:
            return ""
        return f"{len(queries) / times[name]:,.0f} ({times['one file'] / times[name]:.0%})"

    for name, index in indexes.items():
        figures = f"{index.file_bytes / len(index):.1f}", f"{visits[name]:.3f}", rate(alone, name), rate(together, name)
        yield [name, duration(seconds[name]), *figures, duration(one[name] / 200)]


def ask_singly(index: kdstore.Index, queries: Floats) -> None:
    for query in queries:
        index.query(query, K)


@click.command()
@click.argument("points", type=float, default=20e6)
@click.option("--shards", default=8, show_default=True)
@click.option("--queries", type=float, default=1e6, show_default=True)
@click.option("--folder", type=click.Path(exists=True, file_okay=False), help="For about 200 bytes a point.")
def main(points: float, shards: int, queries: float, folder: str | None) -> None:
    """Build and query POINTS uniform 3-D float64 points (default: 20e6), read from one .npy file for each shard."""
    print(f"{machine()}; {points:,.0f} points, {queries:,.0f} queries, k={K}")
    header = ["index", "build", "bytes a point", "shards a query", "queries/s, 1 thread"]
    header += [f"queries/s, {usable_cores()} cores", "one query"]
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    with (
        tempfile.TemporaryDirectory(dir=folder) as scratch,
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        Client(cluster) as client,
    ):
        paths = write_input(Path(scratch), int(points), shards)
        asked = np.random.default_rng(2**32).random((int(queries), 3))
        print_table(header, measure(Path(scratch), paths, shards, asked, client))


if __name__ == "__main__":
    main()
