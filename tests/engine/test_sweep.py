"""The sweep takes a batch where boxes no longer prune, and only there."""

import numpy as np
import pytest

import brute
import kdstore
from kdstore.kernels.leaders import LEADERS_K
from kdstore.search.sweep import RETRY_EVERY, Sweeper
from shapes import SHAPES, queries_for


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


@pytest.fixture
def always_sweeping(monkeypatch, sweeps):
    monkeypatch.setattr(Sweeper, "break_even", lambda *_: 1)
    return sweeps


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dimensions", [9, 128, 131])
def test_the_sweep_is_exact_on_awkward_data(shape, dimensions, always_sweeping):
    random = np.random.default_rng(dimensions)
    points = SHAPES[shape](random, 1003, dimensions).astype("f4" if dimensions == 128 else "f8")
    index = kdstore.build(points)
    for count, k in ((1, 1), (2, 60), (7, 3), (140, 16)):
        queries = queries_for(random, points, count)
        reach = random.choice([np.inf, np.sort(brute.measures(points, queries[:1], 2)[1][0])[2]])
        expected = brute.nearest(points, queries, k, max_distance=reach)
        brute.assert_same(index.query(queries, k, max_distance=reach), expected)
    assert always_sweeping


def test_the_margin_covers_the_worst_rounding(always_sweeping):
    """Half of the near points have every code rounded away from the query, and the others towards it."""
    random, dimensions = np.random.default_rng(0), 256
    query = np.ones(dimensions)
    signs = np.array([random.permutation([1.0, -1.0] * (dimensions // 2)) for _ in range(200)])
    shifts = random.choice([0.49, 0.51], (len(signs), 1)) + random.uniform(-0.005, 0.005, (len(signs), 1))
    near = (signs + shifts / 2000) * random.uniform(1 - 1e-4, 1 + 1e-4, (len(signs), 1))
    points = np.concatenate([near, -2 * near, np.zeros((900, dimensions))])
    index = kdstore.build(points, columns={"near": np.arange(len(points)) < len(near)})
    assert not index.store.arrays["sketch/centre"].any()
    for k in (1, 20):
        expected = brute.nearest(near, query[None], k)
        brute.assert_same(index.query(query, k, where={"near": True}), expected)
    assert always_sweeping == [1, 20]


def test_a_lone_query_sweeps_only_while_the_tree_fails(sweeps):
    points = np.concatenate([uniform(3000, 128), on_a_plane(3000, 128) + 50])
    index, hard, easy = kdstore.build(points), uniform(5, 128), points[-1] + 0.5
    for query in hard:
        brute.assert_same(index.query(query, 5), brute.nearest(points, query[None], 5))
    assert len(sweeps) == len(hard)
    for _ in range(RETRY_EVERY):
        index.query(easy, 50)
    sweeps.clear()
    brute.assert_same(index.query(easy, 50), brute.nearest(points, easy[None], 50))
    assert not sweeps


def test_a_sweep_names_a_bad_query(always_sweeping):
    index, queries = kdstore.build(uniform(1000, 128)), uniform(60, 128)
    queries[41, 7] = np.nan
    with pytest.raises(kdstore.KdstoreError, match="41, column 7"):
        index.query(queries, 2)


@pytest.mark.parametrize("memory", ["1GB", "100kB"])
def test_float32_vectors_come_back_from_their_directions_to_the_last_bit(tmp_path, memory):
    random = np.random.default_rng(0)
    points = (random.normal(size=(700, 128)) * 10.0 ** random.integers(-44, 37, (700, 128))).astype("f4")
    points[:3, :4] = np.finfo("f4").max, np.finfo("f4").smallest_subnormal, -0.0, 0.0
    index = kdstore.build(points, tmp_path / "x.h5", metric="cosine", memory=memory)
    kdstore.verify(tmp_path / "x.h5")
    assert sum(array.nbytes for array in index.store.arrays.values()) < 2.8 * points.nbytes
    for source in (index, kdstore.build(tmp_path / "x.h5")):
        taken = np.column_stack(list(source.take(np.arange(700), index.info.coords).values()))
        assert taken.tobytes() == points.astype("f8").tobytes()
    assert index.query(points[0], where={"column9": float(points[77, 8])})[1].tolist() == [[77]]
    assert index.box(points[5], points[5]).tolist() == [5]
