"""Other distances, radius and count, and filters."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import flannrust
import napf
import numpy as np
from scipy.spatial import KDTree
from sklearn.neighbors import BallTree, NearestNeighbors
from sklearn.neighbors import KDTree as LearnTree

import kdstore
from bench.datasets import anywhere_degrees, city_degrees, uniform
from bench.timing import duration, machine, print_table, race, ratio_row
from kdstore.spaces.metrics import EARTH_RADIUS

THREADS = (1, 2)


def distances() -> Iterator[list[Any]]:
    points, queries = uniform(10**6, 3, 100_000)
    for name, p, period in (("p=1", 1, None), ("p=inf", np.inf, None), ("periodic", 2, 1)):
        index, tree = kdstore.build(points, p=p, period=period), KDTree(points, boxsize=period, balanced_tree=False)
        for k in (1, 10):
            np.testing.assert_allclose(
                index.query(queries, k)[0].ravel(), tree.query(queries, k, p=p, workers=2)[0].ravel()
            )
            for threads in THREADS:
                rival = {"SciPy": partial(tree.query, queries, k, p=p, workers=threads)}
                yield [
                    f"{name}, k={k}",
                    threads,
                    *ratio_row(partial(index.query, queries, k, threads=threads), rival, len(queries)),
                ]


def geo() -> Iterator[list[Any]]:
    if (places := city_degrees()) is None:
        return
    near = places[:: len(places) // 10_000] + np.array([-0.05, 0])
    index, balls = kdstore.build(places, metric="geo"), NearestNeighbors(algorithm="ball_tree", metric="haversine")
    balls.fit(np.radians(places))
    for name, queries in (("anywhere", anywhere_degrees(10_000)), ("near cities", near)):
        angles = balls.kneighbors(np.radians(queries), 3)[0]
        np.testing.assert_allclose(index.query(queries, 3)[0], angles * EARTH_RADIUS, atol=1e-3)
        for threads in THREADS:
            balls.n_jobs = threads
            rival = {BallTree.__name__: partial(balls.kneighbors, np.radians(queries), 1)}
            yield [
                f"geo, {name}, k=1",
                threads,
                *ratio_row(partial(index.query, queries, threads=threads), rival, len(queries)),
            ]


def balls() -> Iterator[list[Any]]:
    """kdstore sorts its hits and gives their distances. A peer may skip both."""
    points, everywhere = uniform(10**6, 3, 100_000)
    index, scipy, learn = kdstore.build(points), KDTree(points, balanced_tree=False), LearnTree(points)
    nano, rust = napf.KDT(points, leaf_size=32), flannrust.KDTree(points, leaf_size=32)
    for hits, queries in ((10, everywhere), (1000, everywhere[:5000])):
        r = (hits / len(points) * 3 / (4 * np.pi)) ** (1 / 3)
        counts = scipy.query_ball_point(queries, r, return_length=True)
        np.testing.assert_array_equal(index.count(queries, r), counts)
        found = index.radius(queries, r)
        np.testing.assert_array_equal(np.diff(found.offsets), counts)
        assert sorted(found.rows[: counts[0]]) == sorted(rust.query_radius(queries[:1], r * r)[0][0])
        for threads in THREADS:
            listing = {
                "SciPy": partial(scipy.query_ball_point, queries, r, workers=threads, return_sorted=False),
                "napf": partial(nano.radius_search, queries, r * r, False, threads),
                "flannrust": partial(rust.query_radius, queries, r * r, sorted=False, workers=threads),
                "scikit-learn": partial(learn.query_radius, queries, r),
            }
            counting = listing | {
                "SciPy": partial(scipy.query_ball_point, queries, r, workers=threads, return_length=True),
                "scikit-learn": partial(learn.query_radius, queries, r, count_only=True),
            }
            for call, rivals in ((index.radius, listing), (index.count, counting)):
                row = ratio_row(partial(call, queries, r, threads=threads), rivals, len(queries))
                yield [f"{call.__name__}, {hits:,} hits", threads, *row]


def filters() -> Iterator[list[Any]]:
    points, queries = uniform(10**6, 3, 100_000)
    draw = np.random.default_rng(1).random(len(points))
    index = kdstore.build(points, columns={"draw": draw})
    for share in (0.5, 0.01, 0.0001):
        where, cells = {"draw": kdstore.between(0, share)}, []
        np.testing.assert_allclose(
            index.query(queries, 10, where=where)[0], KDTree(points[draw <= share]).query(queries, 10)[0]
        )
        for k in (1, 10):
            search = partial(index.query, queries, k, threads=1)
            times = race({"all": search, "some": partial(search, where=where)})
            cells += [duration(times["some"] / len(queries)), f"**{times['some'] / times['all']:.1f}**"]
        yield [f"{100 * share:g}%", *cells]


def main() -> None:
    print(machine())
    rows = (row for part in (distances, geo, balls) for row in part())
    print_table(["query", "threads", "kdstore", "fastest peer", "ratio"], rows)
    print_table(["filter passes", "k=1", "times unfiltered", "k=10", "times unfiltered"], filters())


if __name__ == "__main__":
    main()
