"""A set answers as brute force does, and as the single file does in every detail."""

import pickle

import numpy as np
import pytest

import brute
import kdstore
from kdstore.errors import DataError, LimitError, UsageError
from kdstore.shards import index as shard_index
from kdstore.shards import places, router
from shapes import SHAPES, queries_for
from twins import assert_twins


@pytest.mark.parametrize("seed, shape", list(enumerate(SHAPES)))
def test_awkward_shapes_match_brute_force(tmp_path, seed, shape):
    random = np.random.default_rng(seed)
    points = SHAPES[shape](random, 400, seed % 4 + 1).astype(["f8", "f4"][seed % 2])
    queries = queries_for(random, points, 150)
    shards = int(random.choice([2, 3, 8, 9, 19]))
    index = kdstore.build(points, tmp_path, shards=shards, leaf_size=int(random.integers(1, 40)))
    sizes = [len(kdstore.open(path)) for path in tmp_path.glob("shard-*")]
    assert len(sizes) == shards and max(sizes) - min(sizes) <= 1
    for p in (2, 1, np.inf):
        for k in (1, 7, 250, 403):
            brute.assert_same(index.query(queries, k, p=p), brute.nearest(points, queries, k, p))
        radii = brute.nearest(points, queries, 60, p)[0][np.arange(150), random.integers(0, 60, 150)]
        for limit in (None, 5):
            hits = index.radius(queries, radii, p=p, limit=limit)
            expected = brute.within(points, queries, radii, limit, p=p)
            brute.assert_same((hits.offsets, hits.rows, hits.distances), expected)
        counts = np.diff(brute.within(points, queries, radii, p=p)[0])
        np.testing.assert_array_equal(index.count(queries, radii, p=p), counts)
    brute.assert_same(index.query(queries, 7, algorithm="brute"), brute.nearest(points, queries, 7))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"p": 3.5},
        {"period": [40, 0]},
        {"period": 30, "p": 1},
        {"scale": "standard"},
        {"scale": "minmax"},
        {"metric": "geo"},
        {"metric": "sky"},
        {"metric": "cosine"},
    ],
    ids=str,
)
def test_every_query_kind_matches_the_single_file(tmp_path, options):
    random = np.random.default_rng(1)
    points = random.integers(-9, 10, (700, 2)) * 10.0
    points[~points.any(axis=1)] = 1
    east = points[:, 0] > 50
    options = options | {
        "labels": np.where(points[:, 1] < 0, None, np.where(east, "x", random.integers(8, 12, 700).astype(str))),
        "columns": {
            "height": np.where(east & (points[:, 1] > 50), None, random.integers(0, 9, 700)),
            "name": [f"näme {row}" * (row % 3) for row in range(700)],
            "flag": random.random(700) < 0.5,
        },
    }
    single, sharded = kdstore.build(points, **options), kdstore.build(points, tmp_path, shards=11, **options)
    queries = np.concatenate([points[:40], random.uniform(-90, 90, (100, 2))])
    assert_twins(
        single, sharded, queries, "height", [{"label": "x"}, {"label": None}, {"height": kdstore.between(2, 3)}]
    )
    kdstore.verify(tmp_path)


@pytest.mark.parametrize("labels", [[None, 2], [None, 0.5], [None, True], [None, "a"]], ids=str)
def test_a_shard_without_any_label(tmp_path, labels):
    points, options = np.arange(20.0), {"labels": np.repeat(labels, 10).tolist()}
    single, sharded = kdstore.build(points, **options), kdstore.build(points, tmp_path, shards=2, **options)
    assert_twins(single, sharded, points[:, None], "1", [{"label": None}, {"label": labels[1]}])


def test_a_neighbour_around_the_back_of_a_periodic_box(tmp_path):
    index = kdstore.build(np.arange(1, 100), tmp_path, shards=8, period=100)
    brute.assert_same(index.query([0.25], 2), (np.array([[0.75, 1.25]]), np.array([[0, 98]])))


def test_distances_that_round_alike_are_ranked_by_their_sums(tmp_path):
    points = [[1, 2**-26], [-1, 0]]
    brute.assert_same(kdstore.build(points, tmp_path, shards=2).query([0, 0], 2), (np.ones((1, 2)), np.array([[1, 0]])))


@pytest.mark.parametrize("count, shards", [(1, 1), (1, 8), (3, 8), (50, 1)])
def test_no_shard_is_empty(tmp_path, count, shards):
    points = np.random.default_rng(0).random((count, 2))
    index = kdstore.build(points, tmp_path, shards=shards)
    assert index.info.shards == min(count, shards)
    assert_twins(kdstore.build(points), index, points + 0.1, "1", [])


def test_small_budgets_and_batches_change_nothing(tmp_path, monkeypatch):
    random = np.random.default_rng(2)
    points, labels = np.sort(random.random((20_000, 3)), axis=0), random.permutation(20_000).astype(str)
    for module, name, value in [
        (router, "MASK_BYTES", 17),
        (router, "LOCAL_VALUES", 40),
        (places, "WINDOW", 999),
        (shard_index, "BOX_ROWS", 900),
    ]:
        monkeypatch.setattr(module, name, value)
    tight = kdstore.build(points, tmp_path / "tight", labels=labels, shards=3, memory="100kB")
    assert_twins(kdstore.build(points, labels=labels), tight, random.random((50, 3)), "1", [])


def test_most_queries_visit_one_shard(tmp_path):
    random = np.random.default_rng(3)
    index = kdstore.build(random.random((200_000, 3)), tmp_path, shards=8)
    index.query(random.random((5000, 3)), 10)
    assert 5000 < index.visits < 6000


def test_copies_of_one_point_are_found_in_one_shard(tmp_path):
    index = kdstore.build(np.ones((1000, 3)), tmp_path, shards=8)
    assert index.query([[1, 1, 1], [0, 5, 0]], 3)[1].tolist() == [[0, 1, 2]] * 2
    assert index.visits == 2


def test_a_set_pickles_as_its_path_and_version(tmp_path):
    index = kdstore.build(np.arange(5000), tmp_path, shards=2)
    pickled = pickle.dumps(index)
    assert len(pickled) < 500
    assert pickle.loads(pickled).info == index.info
    kdstore.build(np.arange(9), tmp_path, shards=2)
    with pytest.raises(kdstore.errors.VersionError, match=index.version):
        pickle.loads(pickled)


def test_a_bad_query_is_named_by_its_row_in_the_batch(tmp_path):
    with kdstore.build(np.arange(100), tmp_path, shards=4) as index:
        index.warm()
        for ask in (index.query, index.count, index.radius):
            with pytest.raises(DataError, match="query row 2, column 0 is nan"):
                ask([1, 99, np.nan], 1)
    with pytest.raises(UsageError, match="closed"):
        index.query([1])


@pytest.mark.parametrize(
    "points, options, error, message",
    [
        ([1, 2], {"shards": 0}, UsageError, "shards must be a whole number"),
        ([1, 2], {"shards": 10**6}, LimitError, "up to 1,024 shards"),
        ([1, 2], {"scheduler": "127.0.0.1:1"}, UsageError, "shards="),
        ([1, 2], {"shards": 2, "scheduler": 7}, UsageError, "takes an address"),
        ([1, 2], {"shards": 2, "scheduler": "nonsense://127.0.0.1:1"}, UsageError, "as a Dask scheduler"),
        ([1, 2], {"shards": 2, "scheduler": "tls://127.0.0.1:1"}, UsageError, "TLS configuration"),
        ([], {"shards": 2}, DataError, "no points"),
        ([1, 2, np.inf], {"shards": 2}, DataError, "point row 2, column 0 is inf"),
        ([[1, 2], [0, 0]], {"shards": 2, "metric": "cosine"}, DataError, "row 1 is a zero vector"),
        ([1, 2], {"shards": 2, "labels": [None, None]}, DataError, "label column 'label' is empty"),
    ],
)
def test_a_refused_build_leaves_nothing(tmp_path, points, options, error, message):
    with pytest.raises(error, match=message):
        kdstore.build(points, tmp_path / "set", **options)
    assert not list(tmp_path.iterdir())
