"""Building, opening and small batches."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import kdstore
from bench import peers
from bench.datasets import uniform
from bench.timing import duration, machine, print_table, race, ratio_row, timed


def builds(folder: Path) -> Iterator[list[Any]]:
    """Peers get large leaves, which build fastest."""
    for count in (10**6, 10**7):
        points = uniform(count, 3, 0)[0]
        for threads in (1, 2):
            calls = {peer.name: partial(peer.build, points, threads) for peer in peers.trees(64)}
            with peers.limited_to(threads):
                row = ratio_row(partial(kdstore.build, points, threads=threads), calls)
            to_file = race({"": partial(kdstore.build, points, folder / f"{count}.h5", threads=threads)}, rounds=3)[""]
            yield [f"{count:,}", threads, *row, duration(to_file)]


def each(call: Any, inputs: list[Any]) -> None:
    for given in inputs:
        call(given)


def small_builds() -> Iterator[list[Any]]:
    """Each build gets other points, as a processor learns the branches of a small job that repeats."""
    for count in (100, 2000, 10_000, 50_000):
        sets = list(uniform(200_000, 3, 0)[0].reshape(-1, count, 3)[:200])
        calls = {peer.name: partial(each, partial(peer.build, threads=1), sets) for peer in peers.trees(64)}
        with peers.limited_to(1):
            yield [f"{count:,}", *ratio_row(partial(each, partial(kdstore.build, threads=1), sets), calls, len(sets))]


def files(folder: Path) -> Iterator[list[Any]]:
    for count in (10**6, 10**7):
        path = folder / f"{count}.h5"
        seconds = np.median([timed(partial(kdstore.open, path))[0] for _ in range(21)])
        yield [f"{count:,}", duration(seconds), f"{path.stat().st_size / (24 * count):.2f}"]


def small_batches() -> Iterator[list[Any]]:
    points, queries = uniform(10**6, 3, 20_000)
    index, trees = kdstore.build(points), [(peer, peer.build(points, 2)) for peer in peers.trees(16)]

    for size in (1, 10, 100, 1000):
        batches = list(queries.reshape(-1, size, 3)[:3000])
        for k in (1, 10):
            calls = {
                peer.name: partial(each, partial(peer.search, tree, k=k, threads=1), batches) for peer, tree in trees
            }
            with peers.limited_to(1):
                assert all(
                    peers.agrees(peer, peer.search(tree, batches[0], k, 1), index.query(batches[0], k)[0], points)
                    for peer, tree in trees
                )
                times = race({"kdstore": partial(each, partial(index.query, k=k, threads=1), batches), **calls})
            own, best = times.pop("kdstore"), min(times, key=times.__getitem__)
            cells = (duration(seconds / len(batches)) for seconds in (own, times["pykdtree"], times[best]))
            yield [size, k, next(cells), next(cells), f"{best} {next(cells)}", f"**{times[best] / own:.1f}**"]


def wide_files(folder: Path) -> Iterator[list[str]]:
    for count in (50, 500, 5000):
        columns = {f"c{number}": np.arange(100) for number in range(count)}
        kdstore.build(np.arange(100.0), path := folder / "wide.h5", columns=columns).close()
        yield [f"{count:,}", duration(race({"open": partial(kdstore.open, path)})["open"])]


def main() -> None:
    print(machine())
    with tempfile.TemporaryDirectory() as name:
        print_table(["points", "threads", "in memory", "fastest peer", "ratio", "to a synced file"], builds(Path(name)))
        print_table(["points", "in memory", "fastest peer", "ratio"], small_builds())
        print_table(["points", "open", "file size / coordinates"], files(Path(name)))
        print_table(["stored columns", "open"], wide_files(Path(name)))
        print_table(["queries a call", "k", "kdstore", "pykdtree", "fastest peer", "ratio"], small_batches())


if __name__ == "__main__":
    main()
