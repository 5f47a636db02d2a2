"""Seeded random cases against brute force: rows and distances, to the last bit."""

import numpy as np
import pytest

import brute
import kdstore
from shapes import SHAPES, queries_for


def case(seed, shape, dimensions=(1, 2, 3, 3, 4, 7, 17), sizes=(1, 2, 15, 16, 33, 257, 700, 2100), **options):
    random = np.random.default_rng([seed, *shape.encode()])
    points = SHAPES[shape](random, random.choice(sizes), random.choice(dimensions)).astype(random.choice(["f4", "f8"]))
    tags = random.choice(4, len(points), p=[0.6, 0.3, 0.09, 0.01])
    index = kdstore.build(
        points,
        columns={"tag": tags},
        leaf_size=random.choice([1, 2, 5, 16, 32, 32, 100, 5000]),
        split=random.choice(["spread", "variance", "cycle"]),
        **options,
    )
    tag = random.choice([-1, -1, 0, 2, 3])
    where, keep = (None, True) if tag < 0 else ({"tag": tag}, tags == tag)
    return random, points, index, queries_for(random, points, random.choice([1, 9, 140])), where, keep


@pytest.mark.parametrize("shape", SHAPES)
def test_nearest(shape):
    for seed in range(25):
        random, points, index, queries, where, keep = case(seed, shape)
        k, p = random.choice([1, 1, 2, 10, 15, 16, 31, 32, 60, 127, 128, 400]), random.choice([2, 2, 2, 1, np.inf])
        reach = random.choice([np.inf, random.choice(brute.measures(points, queries[:1], p)[1][0])])
        expected = brute.nearest(points, queries, k, p, max_distance=reach, keep=keep)
        for algorithm in ("auto", "brute"):
            found = index.query(queries, k, p=p, max_distance=reach, where=where, algorithm=algorithm)
            brute.assert_same(found, expected)


@pytest.mark.parametrize("shape", SHAPES)
def test_long_answers(shape):
    """They are dealt into buckets before they are sorted."""
    random = np.random.default_rng(0)
    points = SHAPES[shape](random, 9000, 3)
    index, queries = kdstore.build(points), queries_for(random, points, 3)
    for k in (2048, 2500, 9000):
        brute.assert_same(index.query(queries, k), brute.nearest(points, queries, k))


def test_an_answer_too_long_for_ordinary_scratch():
    points = np.random.default_rng(0).random((120_000, 2)).round(3)
    brute.assert_same(kdstore.build(points).query(points[:2], 100_000), brute.nearest(points, points[:2], 100_000))


@pytest.mark.parametrize("k", [1, 4, 40])
def test_queries_in_order_and_out_of_it(k):
    random = np.random.default_rng(k)
    points, queries = (random.normal(size=(count, 2)).cumsum(axis=0) for count in (9000, 700))
    index, expected, shuffled = kdstore.build(points), brute.nearest(points, queries, k), random.permutation(700)
    brute.assert_same(index.query(queries, k), expected)
    brute.assert_same(index.query(queries[shuffled], k), [part[shuffled] for part in expected])


@pytest.mark.parametrize("shape", SHAPES)
def test_many_dimensions(shape):
    for seed in range(4):
        random, points, index, queries, where, keep = case(seed, shape, dimensions=(24, 64), sizes=(700, 1500))
        queries = queries_for(random, points, 130 if seed == 0 else 31)
        for k in (1, 5, 20):
            brute.assert_same(index.query(queries, k, where=where), brute.nearest(points, queries, k, keep=keep))


@pytest.mark.parametrize("shape", SHAPES)
def test_radius_and_count(shape):
    for seed in range(12):
        random, points, index, queries, where, keep = case(seed, shape)
        p, limit = random.choice([2, 2, 1, np.inf]), random.choice([None, None, 1, 7, 40])
        radii = random.choice(brute.measures(points, queries[:1], p)[1][0], random.choice([1, len(queries)]))
        expected = brute.within(points, queries, radii, limit, p=p, keep=keep)
        hits = index.radius(queries, radii, limit=limit, p=p, where=where)
        brute.assert_same((hits.offsets, hits.rows, hits.distances), expected)
        pieces = list(index.iter_radius(queries, radii, limit=limit, p=p, where=where, piece_hits=150))
        assert max(len(piece.hits.rows) for piece in pieces) <= 150
        np.testing.assert_array_equal(np.concatenate([piece.hits.rows for piece in pieces]), hits.rows)
        np.testing.assert_array_equal(np.concatenate([piece.hits.distances for piece in pieces]), hits.distances)
        counts = np.diff(brute.within(points, queries, radii, p=p, keep=keep)[0])
        np.testing.assert_array_equal(index.count(queries, radii, p=p, where=where), counts)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("space", [{}, {"scale": "standard"}, {"period": 0.7}], ids=str)
def test_box_and_take_use_the_original_values(shape, space):
    for seed in range(6):
        random, points, index, _, where, keep = case(seed, shape, **space)
        low, high = np.sort(points[random.integers(0, len(points), 5)].astype(float), axis=0)[[0, -1]]
        low[random.random(len(low)) < 0.2] = -np.inf
        expected = np.flatnonzero(keep & ((points >= low) & (points <= high)).all(axis=1))
        np.testing.assert_array_equal(index.box(low, high, where=where), expected)
        pieces = list(index.iter_box(low, high, where=where, piece_hits=40))
        assert [row for piece in pieces for row in piece] == expected.tolist()
        assert all(len(piece) <= 40 for piece in pieces)
        taken = index.take(np.arange(len(points)), index.info.coords)
        np.testing.assert_array_equal(np.column_stack(list(taken.values())), points)


@pytest.mark.parametrize("shape", SHAPES)
def test_own_neighbours_leave_the_point_out_by_row(shape):
    for seed in range(4):
        random, points, index, _, where, keep = case(seed, shape, sizes=(1, 2, 40, 300))
        k = random.choice([1, 4, 20])
        expected = brute.nearest(points, points, k, keep=keep & ~np.eye(len(points), dtype=bool))
        brute.assert_same(index.neighbors(k, where=where), expected)


@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_periodic(p):
    for seed in range(20):
        random = np.random.default_rng(seed)
        period = random.choice([1, 2.5, np.inf], random.integers(1, 5))
        points, queries = ((random.random((count, len(period))) * 7 - 3).round(seed % 3 + 1) for count in (600, 130))
        index = kdstore.build(points, period=period, leaf_size=random.choice([3, 32]))
        points_in, queries_in = (np.where(period < np.inf, side % period, side) for side in (points, queries))
        brute.assert_same(index.query(queries, 6, p=p), brute.nearest(points_in, queries_in, 6, p, period))
        offsets = brute.within(points_in, queries_in, 0.6, p=p, period=period)[0]
        np.testing.assert_array_equal(index.count(queries, 0.6, p=p), np.diff(offsets))


@pytest.mark.parametrize("p", [1.5, 3, 1000])
def test_other_powers(p):
    for seed in range(8):
        _, points, index, queries, where, keep = case(seed, "uniform")
        distances, rows = index.query(queries, 7, p=p, where=where)
        expected = brute.nearest(points, queries, 7, p, keep=keep)
        np.testing.assert_array_equal(rows, expected[1])
        np.testing.assert_allclose(distances, expected[0], rtol=1e-14)
        counts = np.diff(brute.within(points, queries, 0.4, p=p, keep=keep)[0])
        np.testing.assert_array_equal(index.count(queries, 0.4, p=p, where=where), counts)


@pytest.mark.parametrize("shape", ["sorted", "clusters", "equal", "integers"])
def test_a_tiny_budget_changes_no_answer(shape, tmp_path):
    for seed, space in enumerate([{}, {"scale": "minmax"}, {}]):
        random = np.random.default_rng(seed)
        points = SHAPES[shape](random, 6000 + seed, 3).astype("f4" if seed == 2 else "f8")
        cells = {
            "labels": random.integers(0, 3000, len(points)).astype(str),
            "columns": {"x": points[:, 0].astype(str)},
        }
        whole = kdstore.build(points, **cells, **space)
        spilled = kdstore.build(points, tmp_path / "x.h5", memory="10kB", leaf_size=[32, 3, 8][seed], **cells, **space)
        kdstore.verify(tmp_path / "x.h5")
        queries, rows = queries_for(random, points, 200), np.arange(len(points))
        brute.assert_same(spilled.query(queries, 9), whole.query(queries, 9))
        brute.assert_same(
            spilled.take(rows, ["label", "x", "2"]).values(), whole.take(rows, ["label", "x", "2"]).values()
        )
        assert spilled.classes.tolist() == sorted(set(cells["labels"]), key=int)
        assert [path.name for path in tmp_path.iterdir()] == ["x.h5"]


@pytest.mark.parametrize("dimensions", [3, 9, 128])
def test_warming_stays_within_its_arrays_and_changes_no_answer(dimensions):
    """It runs some kernels on a tree without points. The run with bounds checks would show a stray access."""
    points = np.random.default_rng(0).random((700, dimensions))
    names = np.arange(len(points)).astype(str)
    index = kdstore.build(points, labels=names, columns={"name": names}, key="name")
    index.warm()
    brute.assert_same(index.query(points[:9], 3), brute.nearest(points, points[:9], 3))
