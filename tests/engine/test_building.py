"""What `kdstore.build` takes, and the tree that it makes."""

import logging
import re
import tracemalloc

import numpy as np
import pytest

import brute
import kdstore
from kdstore.building.budget import memory_bytes
from kdstore.building.statistics import Statistics
from kdstore.interface.source import Batch, Source
from kdstore.search.outline import cells

POINTS = np.random.default_rng(0).integers(0, 256, (300, 4))


@pytest.mark.parametrize(
    "form",
    [
        lambda values: values.astype(np.uint8),
        lambda values: np.asfortranarray(values, float),
        lambda values: np.repeat(values.astype(float), 2, axis=1)[:, ::2],
        lambda values: values.astype(">f8"),
        lambda values: values.astype(">f4"),
        lambda values: values.astype(np.float16),
        lambda values: np.frombuffer(b"." + values.astype(float).tobytes(), offset=1).reshape(values.shape),
        lambda values: values.tolist(),
    ],
)
def test_any_numeric_array_is_as_good_as_float64(form):
    for queries in (POINTS[:2, ::-1], POINTS[:, ::-1]):
        brute.assert_same(kdstore.build(form(POINTS)).query(form(queries), 3), brute.nearest(POINTS, queries, 3))


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        (np.empty((0, 3)), {}, "no points"),
        ([], {}, "no points"),
        (np.zeros((2, 0)), {}, "1 to 4,096 dimensions"),
        (np.zeros((2, 4097)), {}, "1 to 4,096 dimensions"),
        (np.zeros((2, 2, 2)), {}, "shape"),
        ([[1, 2], [3]], {}, "equal length"),
        ([[1j, 2]], {}, "real numbers"),
        (np.ma.masked_equal([[1, 2]], 2), {}, "masked"),
        ([[1, 2], [3, np.nan]], {}, "row 1, column 1"),
        (np.array([[np.inf, 2]], np.float32), {}, "row 0, column 0"),
        ([[3e200, 4e200]], {}, "at most 1e+150"),
        ([[3e-200, 4e-200]], {}, "every coordinate is under 1e-135"),
        ([[1, 1], [0, 0]], {"metric": "cosine"}, "row 1 is a zero vector"),
        ([[139.7, 35.7]], {"metric": "geo"}, "latitude and longitude swapped"),
        (POINTS, {"metric": "geo"}, "2 coordinates"),
        (POINTS, {"metric": "hamming"}, "minkowski, geo, sky, cosine"),
        (POINTS, {"period": [1, 2]}, "each of the 4 axes"),
        (POINTS, {"period": -1}, "period must be"),
        (POINTS, {"period": 1, "scale": "minmax"}, "only one"),
        (POINTS, {"leaf_size": 0}, "leaf_size"),
        (POINTS, {"split": "best"}, "spread, variance, cycle"),
        (POINTS, {"labels": [1, 2]}, "2 values, but there are 300 rows"),
        (POINTS, {"labels": np.arange(301)}, "301 values"),
        (POINTS, {"labels": [1, "a"] * 150}, "all numbers or all text"),
        (POINTS, {"lables": [1]}, "'lables' is not an option"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(points, options, message, tmp_path):
    with pytest.raises(kdstore.KdstoreError, match=re.escape(message)):
        kdstore.build(points, tmp_path / "x.h5", **options)
    assert not list(tmp_path.iterdir())


def test_the_ends_of_the_range_give_true_distances():
    assert kdstore.build([[3e149, 4e149]]).query([0, 0])[0][0, 0] == pytest.approx(5e149, rel=1e-15)
    assert kdstore.build([[3e-135, 4e-135]]).query([0, 0])[0][0, 0] == pytest.approx(5e-135, rel=1e-15, abs=0)
    assert kdstore.build(np.full((2, 4096), 1e150)).query(np.full(4096, -1e150))[0][0, 0] == pytest.approx(128e150)


def test_each_split_rule_picks_its_axis():
    random = np.random.default_rng(0)
    points = np.column_stack([random.random(128), random.integers(0, 2, 128) * 8, random.random(128)])
    points[0, 2] = 10
    roots = {rule: next(cells(kdstore.build(points, split=rule), 0)) for rule in ("cycle", "variance", "spread")}
    assert [root.axis for root in roots.values()] == [0, 1, 2]
    assert roots["cycle"].value == np.sort(points[:, 0])[63]


@pytest.mark.parametrize("shape", [(1_000_000, 3), (300_000, 1)])
def test_masses_of_duplicates(shape):
    points = np.full(shape, 0.3) if shape[1] == 3 else np.random.default_rng(0).random(shape).round(4)
    index = kdstore.build(points)
    for k in (1, 10, 100):
        brute.assert_same(index.query(points[:3] + 1e-5, k), brute.nearest(points, points[:3] + 1e-5, k))


def test_threads_and_batch_size_change_nothing():
    random = np.random.default_rng(0)
    points, queries = np.indices((400, 400)).reshape(2, -1).T, random.integers(0, 800, (30_000, 2)) / 2
    one, many = kdstore.build(points, threads=1), kdstore.build(points, threads=5)
    assert one.version == many.version
    expected = one.query(queries, 6, threads=1)
    brute.assert_same(many.query(queries, 6, threads=5), expected)
    brute.assert_same(many.query(queries[:9], 6), brute.nearest(points, queries[:9], 6))


def test_a_patch_of_a_sphere_from_its_far_side():
    places = np.random.default_rng(0).random((20_000, 2))
    queries = [0, 180] - places[:20] * [1, 1]
    rows = kdstore.build(places, metric="geo").query(queries)[1]
    np.testing.assert_array_equal(rows[:, 0], brute.arc_metres(places, queries).argmin(axis=1))


class Scattered(Source):
    """Keeps one row in every 2^31."""

    coords, label, row_count = ("x",), None, 40 * 2**31

    def batches(self):
        yield Batch(np.arange(40.0)[:, None], rows=np.arange(40) * 2**31)


def test_row_numbers_beyond_32_bits(tmp_path):
    index = kdstore.build(Scattered(), tmp_path / "x.h5")
    assert index.query([39], 2, max_distance=0)[1].tolist() == [[39 * 2**31, 40 * 2**31]]
    assert index.box([3], [4]).tolist() == [3 * 2**31, 4 * 2**31]
    assert index.take([5 * 2**31, 7], "x")["x"].tolist() == [5, None]
    assert index.neighbors(1, rows=[39 * 2**31, 7])[1].tolist() == [[38 * 2**31], [40 * 2**31]]
    assert [piece.hits.rows[-1] >> 31 for piece in index.iter_radius([0], 99, piece_hits=15)] == [14, 29, 39]


def test_scaling_statistics_are_exact_however_they_are_cut():
    values = np.random.default_rng(0).normal(size=(999, 2)) + np.array([1e9, -3])
    whole, parts = Statistics(2), Statistics(2)
    whole.add(values)
    for chunk in np.array_split(values[::-1], 7):
        parts.add(chunk)
    assert whole.mean_and_deviation() == parts.mean_and_deviation()
    np.testing.assert_allclose(whole.mean_and_deviation(), (values.mean(0), values.std(0)), rtol=1e-9)


def test_a_drowning_column_is_mentioned(caplog):
    with caplog.at_level(logging.WARNING, "kdstore"):
        kdstore.build(POINTS)
        kdstore.build(POINTS * [1, 1, 50, 1], scale="standard")
        assert "--scale" not in caplog.text
        kdstore.build(POINTS * [1, 1, 50, 1])
    assert "column 'column3'" in caplog.text


def test_progress_reaches_its_total(tmp_path):
    reports = {}
    points = np.random.default_rng(0).random((5000, 2))
    kdstore.build(
        points, tmp_path / "x.h5", memory="50kB", progress=lambda stage, *count: reports.update({stage: count})
    )
    assert reports["reading"] == reports["building"] == (5000, 5000)


def test_a_build_stays_within_its_budget(tmp_path):
    points = np.random.default_rng(0).random((2_000_000, 3))
    kdstore.build(points[:3000], tmp_path / "x.h5", memory="10kB")  # compiles
    tracemalloc.start()
    index = kdstore.build(points, tmp_path / "x.h5", memory="8MB", threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6 < points.nbytes / 2
    brute.assert_same(index.query(points[:2] + 0.001, 3), brute.nearest(points, points[:2] + 0.001, 3))


def test_many_hits_are_counted_and_streamed_in_little_memory():
    points = np.random.default_rng(0).random((60_000, 2))
    index = kdstore.build(points)
    counts = index.count(points, 0.5)
    np.testing.assert_array_equal(counts[:20], np.diff(brute.within(points, points[:20], 0.5)[0]))
    first = next(index.iter_radius(points[:999], 0.5))
    np.testing.assert_array_equal(np.diff(first.hits.offsets), counts[: len(first.hits)])
    with pytest.raises(kdstore.KdstoreError, match="use iter_radius"):
        index.radius(points, 0.5)


def test_memory_sizes():
    assert [memory_bytes(size) for size in ("512MB", "1.5 gb", "2GiB", 1000, "1G")] == [512e6, 1.5e9, 2**31, 1000, 1e9]
    with pytest.raises(kdstore.KdstoreError, match="such as 512MB"):
        memory_bytes("lots")


def test_a_large_build_loses_no_point_as_it_gives_its_slots_back():
    points = np.random.default_rng(0).random((2_200_001, 3))
    index = kdstore.build(points)
    taken = index.take(np.arange(len(points)), index.info.coords)
    np.testing.assert_array_equal(np.column_stack(list(taken.values())), points)
