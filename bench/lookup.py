"""One point at a time, in process: every kind of query and space against SciPy's, and filters that were never seen."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any

import click
import numpy as np
from scipy.spatial import KDTree

import kdstore
from bench.datasets import anywhere_degrees
from bench.timing import duration, machine, print_table, race

POINTS, CALLS, K = 150_000, 3000, 5
FILTER_KS = (1, K, 10)
SPACES: dict[str, dict[str, Any]] = {
    "plain": {},
    "p=1": {"p": 1},
    "scaled": {"scale": "standard"},
    "periodic": {"period": 1},
    "cosine": {"metric": "cosine"},
    "geo": {"metric": "geo"},
    "sky": {"metric": "sky"},
}


def each(call: Callable[[Any], Any], arguments: Any) -> Callable[[], None]:
    def run() -> None:
        for argument in arguments:
            call(argument)

    return run


def lookups(space: str) -> dict[str, float]:
    """Each call's seconds. SciPy searches the same coordinates, as a plain Euclidean tree."""
    random, options = np.random.default_rng(0), SPACES[space]
    points = random.random((POINTS + CALLS, 3))
    if space in ("geo", "sky"):
        points = anywhere_degrees(POINTS + CALLS)[:, :: 1 if space == "geo" else -1].copy()
    points, queries = points[:POINTS], list(points[POINTS:])
    columns = {"cc": random.choice(["FR", "DE", "NA", "BR"], POINTS), "height": random.random(POINTS)}
    index = kdstore.build(points, labels=random.integers(0, 10, POINTS), columns=columns, **options)
    distances, hits = index.query(np.array(queries), K)
    reach, where, tree = float(np.median(distances[:, -1])), {"cc": "FR"}, KDTree(points)
    calls = {
        "SciPy": lambda query: tree.query(query, K),
        "query": lambda query: index.query(query, K),
        "max_distance": lambda query: index.query(query, K, max_distance=reach),
        "filter": lambda query: index.query(query, K, where=where),
        "classify": lambda query: index.classify(query, K),
        "regress": lambda query: index.regress(query, "height", K),
        "radius": lambda query: index.radius(query, reach),
        "count": lambda query: index.count(query, reach),
        "classify, filter": lambda query: index.classify(query, K, where=where),
        "regress, filter": lambda query: index.regress(query, "height", K, where=where),
        "radius, filter": lambda query: index.radius(query, reach, where=where),
    }
    runs = {name: each(call, queries) for name, call in calls.items()}
    runs["take"] = each(lambda rows: index.take(rows, ["cc", "height"]), list(hits))
    return {name: seconds / CALLS for name, seconds in race(runs, rounds=7).items()}


def new_filters(points: int) -> Iterator[list[Any]]:
    random, serial = np.random.default_rng(0), count(1)
    columns = {"draw": random.random(points), "id": np.arange(points)}
    index = kdstore.build(random.random((points, 3), np.float32), columns=columns)

    def band(share: float) -> dict[str, Any]:
        start = next(serial) * 1e-6
        return {"draw": kdstore.between(start, start + share)}

    def ask(make: Callable[[], Any], k: int) -> None:  # new queries too, or the processor's cache would hold the points
        for query in random.random((CALLS, 3)):
            index.query(query, k, where=make())

    filters = {
        "`id!=N`": lambda: {"id": kdstore.other_than(next(serial))},
        **{f"a range that passes {share:.0%}": partial(band, share) for share in (0.5, 0.1, 0.01)},
    }
    for name, make in filters.items():
        cells = []
        for k in FILTER_KS:
            times = race({"all": partial(ask, lambda: None, k), "some": partial(ask, make, k)})
            cells.append(f"{duration(times['some'] / CALLS)}, **{times['some'] / times['all']:.1f}**")
        yield [f"{points:,}", name, *cells]


@click.command(help=__doc__)
@click.option("--most", default=50_000_000, help="Points in the larger index; 50 million need 4 GB of memory.")
def main(most: int) -> None:
    print(machine())
    times = {space: lookups(space) for space in SPACES}
    rows = [["SciPy's `query`", *(duration(own["SciPy"]) for own in times.values())]]
    rows += [[call, *(f"{own[call] / own['SciPy']:.2f}" for own in times.values())] for call in times["plain"]][1:]
    print_table([f"time as a share of SciPy's, k={K}", *SPACES], rows)
    header = ["points", "a new filter in each call", *(f"k={k}" for k in FILTER_KS)]
    print_table(header, (row for points in (100_000, most) for row in new_filters(points)))


if __name__ == "__main__":
    main()
