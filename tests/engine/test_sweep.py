"""The sweep takes a batch where boxes no longer prune, and only there."""

import numpy as np
import pytest

import brute
import kdstore
from kdstore.kernels.leaders import LEADERS_K
from kdstore.search.sweep import Sweeper


@pytest.fixture
def sweeps(monkeypatch):
    """The k of each sweep that has run."""
    seen, real = [], Sweeper.run

    def watched(*arguments):
        *_, (_, records), _ = arguments
        seen.append(records.shape[1])
        return real(*arguments)

    monkeypatch.setattr(Sweeper, "run", watched)
    return seen


def uniform(count, dimensions):
    return np.random.default_rng(count).random((count, dimensions))


def on_a_plane(count, dimensions):
    return uniform(count, 2) @ uniform(2, dimensions)


@pytest.mark.parametrize(
    ("make", "dimensions", "count", "options", "expected"),
    [
        (uniform, 32, 40, {}, True),
        (uniform, 32, 40, {"max_distance": 1.8}, True),
        (uniform, 3, 40, {}, False),
        (on_a_plane, 32, 40, {}, False),
        (uniform, 32, 3, {}, False),
        (uniform, 32, 40, {"p": 1}, False),
        (uniform, 32, 40, {"k": 400}, False),
    ],
)
def test_when_the_sweep_is_chosen(make, dimensions, count, options, expected, sweeps):
    points, queries, options = make(4000, dimensions), make(count, dimensions), {"k": 5, **options}
    brute.assert_same(kdstore.build(points).query(queries, **options), brute.nearest(points, queries, **options))
    assert bool(sweeps) == expected


@pytest.mark.parametrize("algorithm", ["tree", "brute"])
def test_a_named_algorithm_is_obeyed(algorithm, sweeps):
    kdstore.build(uniform(4000, 32)).query(uniform(40, 32), 5, algorithm=algorithm)
    assert not sweeps


@pytest.mark.parametrize("k", [LEADERS_K, LEADERS_K + 1, 150])
@pytest.mark.parametrize("decimals", [0, 15])
def test_the_sweep_with_and_without_the_leaders(k, decimals, sweeps):
    points, queries = uniform(40_000, 32).round(decimals), uniform(13, 32).round(decimals)
    keep = np.arange(len(points)) % 5 > 0
    index = kdstore.build(points, columns={"keep": keep})
    brute.assert_same(index.query(queries, k), brute.nearest(points, queries, k))
    brute.assert_same(index.query(queries, k, where={"keep": True}), brute.nearest(points, queries, k, keep=keep))
    assert sweeps == [k, k]
