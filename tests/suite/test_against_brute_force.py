"""Every kind of query, in every space."""

import numpy as np
import pytest

import brute
from kdstore import any_of, between, other_than
from samples import CELLS, HOURS, IDS, LABELS, NAMES, PLACES, POINTS, PRICE, QUERIES, STOCK, UNEVEN, VECTORS, WIDE

FILTERS = [
    (None, True),
    ({"label": "NA"}, LABELS == "NA"),
    (
        {"label": ["007", "é", "absent"], "Price ": between(50, 99.75)},
        np.isin(LABELS, ["007", "é"]) & (abs(PRICE - 74.875) <= 24.875),
    ),
    ({"stock": [None, 0]}, np.isin(STOCK, [None, 0])),
    ({"stock": between(high=1), "even": True}, np.isin(STOCK, [0, 1]) & (IDS % 2 == 0)),
    ({"id": 2**62 + 5}, IDS == 2**62 + 5),
    ({"name": "name 8"}, NAMES == "name 8"),
    ({"2": between(2)}, POINTS[:, 1] >= 2),
    ({"price": []}, PRICE < 0),
    ({"id": other_than(2**62 + 7), "label": other_than("NA", "é")}, (IDS != 2**62 + 7) & ~np.isin(LABELS, ["NA", "é"])),
    ({"stock": other_than(between(1, 3))}, np.isin(STOCK, [None, 0, 4])),
    ({"name": other_than(None)}, np.not_equal(NAMES, None)),
    (
        any_of({"label": "NA", "even": True}, {"price": between(240)}),
        (LABELS == "NA") & (IDS % 2 == 0) | (PRICE >= 240),
    ),
    (
        [{"even": False}, any_of({"stock": None}, any_of({"label": "yes"}, {"1": other_than(between(0.25))}))],
        (IDS % 2 == 1) & (np.equal(STOCK, None) | (LABELS == "yes") | (POINTS[:, 0] == 0)),
    ),
    ({"seen": between("2020-02-29", "2020-02-29")}, HOURS.astype("M8[D]") == np.datetime64("2020-02-29")),
    ({"seen": between(None, "2020-02-28T01:00+01:00")}, np.datetime64("2020-02-28T00") >= HOURS),
]


@pytest.mark.parametrize("p", [1, 2, np.inf])
@pytest.mark.parametrize("k", [1, 6, 300])
def test_query(index, k, p):
    brute.assert_same(index("table").query(QUERIES, k, p=p), brute.nearest(POINTS, QUERIES, k, p))
    found = index("table").query(QUERIES, k, p=p, max_distance=0.5, algorithm="brute")
    brute.assert_same(found, brute.nearest(POINTS, QUERIES, k, p, max_distance=0.5))


def test_the_built_p_is_the_default(index):
    brute.assert_same(index("manhattan").query(QUERIES, 4), brute.nearest(POINTS, QUERIES, 4, 1))
    brute.assert_same(index("manhattan").query(QUERIES[:2], 4, p=2), brute.nearest(POINTS, QUERIES[:2], 4))


def test_512_dimensions(index):
    queries = np.random.default_rng(1).random((20, 512))
    brute.assert_same(index("wide").query(queries, 3), brute.nearest(WIDE, queries, 3))


@pytest.mark.parametrize(("where", "keep"), FILTERS, ids=[str(where) for where, _ in FILTERS])
def test_every_query_filters_inside_the_search(index, where, keep):
    table = index("table")
    brute.assert_same(table.query(QUERIES, 5, where=where), brute.nearest(POINTS, QUERIES, 5, keep=keep))
    brute.assert_same(table.query(QUERIES[0], 2, where=where), brute.nearest(POINTS, QUERIES[:1], 2, keep=keep))
    hits, expected = table.radius(QUERIES, 1.25, where=where), brute.within(POINTS, QUERIES, 1.25, keep=keep)
    brute.assert_same((hits.offsets, hits.rows, hits.distances), expected)
    np.testing.assert_array_equal(table.count(QUERIES, 1.25, where=where), np.diff(expected[0]))
    inside = keep & (POINTS >= [0.5, 0, 1]).all(axis=1) & ([2, np.inf, 2.5] >= POINTS).all(axis=1)
    np.testing.assert_array_equal(table.box([0.5, 0, 1], [2, np.inf, 2.5], where=where), np.flatnonzero(inside))
    others = keep & ~np.eye(len(POINTS), dtype=bool)
    brute.assert_same(table.neighbors(3, where=where), brute.nearest(POINTS, POINTS, 3, keep=others))


@pytest.mark.parametrize("limit", [None, 1, 70])
def test_radius_streams_in_pieces_even_inside_one_query(index, limit):
    radii = np.resize([0, 0.3, 9, 0.8], 20)
    offsets, rows, distances = brute.within(POINTS, QUERIES[:20], radii, limit)
    done, counts = 0, np.zeros(20, int)
    for piece in index("table").iter_radius(QUERIES[:20], radii, limit=limit, piece_hits=64):
        size = len(piece.hits.rows)
        assert size <= 64
        assert offsets[piece.first] + piece.skipped == done
        brute.assert_same(
            (piece.hits.rows, piece.hits.distances), (rows[done : done + size], distances[done : done + size])
        )
        counts[piece.first : piece.first + len(piece.hits)] += np.diff(piece.hits.offsets)
        done += size
    np.testing.assert_array_equal(counts, np.diff(offsets))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_classify_and_regress(index, weights):
    table, (classes, codes) = index("table"), np.unique(LABELS, return_inverse=True)
    distances, rows = brute.nearest(POINTS, QUERIES, 7)
    shares, vote = brute.shares(distances, codes[rows], 6, weights), table.classify(QUERIES, 7, weights=weights)
    assert table.classes.tolist() == classes.tolist()
    np.testing.assert_allclose(vote.probabilities, shares, rtol=1e-14)
    assert vote.labels.tolist() == classes[shares.argmax(axis=1)].tolist()
    nearest_best = [
        next(code for code in own if share[code] == share.max()) for own, share in zip(codes[rows], shares, strict=True)
    ]
    assert table.classify(QUERIES, 7, weights=weights, ties="nearest").codes.tolist() == nearest_best

    stock = np.array([-1 if value is None else value for value in STOCK])
    shares = brute.shares(distances, stock[rows], 5, weights)
    means = np.where(shares.any(axis=1), shares @ np.arange(5), np.nan)
    np.testing.assert_allclose(table.regress(QUERIES, "stock", 7, weights=weights), means, rtol=1e-14)


def test_take_gives_records_back(index):
    rows = np.array([[899, 0, 7], [7, 3, 450]])
    expected = {"label": LABELS, **CELLS["columns"]}
    taken = index("table").take(rows)
    assert list(taken) == list(expected)
    brute.assert_same(taken.values(), (column[rows] for column in expected.values()))


def test_periodic(index):
    period = np.array([3, 2, np.inf])
    points, queries = (np.where(period < np.inf, side % period, side) for side in (POINTS, QUERIES))
    brute.assert_same(index("periodic").query(QUERIES, 9), brute.nearest(points, queries, 9, period=period))


@pytest.mark.parametrize("scale", ["standard", "minmax"])
def test_scaling_applies_to_queries(index, scale):
    centre, width = (UNEVEN.mean(0), UNEVEN.std(0)) if scale == "standard" else (UNEVEN.min(0), np.ptp(UNEVEN, axis=0))
    queries, width[2] = UNEVEN[:60] + np.array([0.3, 200, 1]), 1
    distances, rows = brute.nearest((UNEVEN - centre) / width, (queries - centre) / width, 4)
    found = index(scale).query(queries, 4)
    np.testing.assert_array_equal(found[1], rows)
    np.testing.assert_allclose(found[0], distances, rtol=1e-12)


def test_cosine(index):
    queries = np.random.default_rng(1).normal(size=(50, 5))
    expected = 1 - queries @ VECTORS.T / np.outer(np.linalg.norm(queries, axis=1), np.linalg.norm(VECTORS, axis=1))
    distances, rows = index("cosine").query(queries, 400)
    np.testing.assert_array_equal(rows, expected.argsort(axis=1))
    np.testing.assert_allclose(distances, np.sort(expected, axis=1), atol=1e-14)
    inside = ([0, -1, -np.inf, -5, -5] <= VECTORS).all(axis=1) & (VECTORS <= [9, 0, 0, 5, 5]).all(axis=1)
    assert index("cosine").box([0, -1, -np.inf, -5, -5], [9, 0, 0, 5, 5]).tolist() == np.flatnonzero(inside).tolist()


def test_geo_and_sky_are_right_from_millimetres_to_antipodes(index):
    some = PLACES[-40:]
    queries = np.concatenate([some, np.column_stack([-some[:, 0], some[:, 1] % 360 - 180])])
    distances, rows = index("geo").query(queries, len(PLACES))
    true = np.take_along_axis(brute.arc_metres(PLACES, queries), rows, axis=1)
    assert (abs(distances - true) <= np.where(true < 19e6, 1e-3, 0.5)).all()
    assert (np.diff(distances) >= 0).all()
    assert (np.sort(rows) == np.arange(len(PLACES))).all()
    np.testing.assert_array_equal(
        index("geo").count(queries, distances[:, 300]), (distances <= distances[:, [300]]).sum(1)
    )
    degrees = index("sky").query(queries[:, ::-1], 5)[0]
    np.testing.assert_allclose(degrees, np.degrees(distances[:, :5] / brute.EARTH_RADIUS), atol=1e-12)


def test_poles_and_the_date_line_are_one_place_each(index):
    hits = index("geo").radius([[90, 123], [12, -180], [12, 180]], 0)
    assert hits.rows.tolist() == [600, 601, 603, 604, 603, 604]


@pytest.mark.parametrize(("west", "east"), [(-30, 100), (150, -160), (170, 180), (-180, -170), (-180, 180), (10, 5)])
def test_a_box_on_the_globe(index, west, east):
    latitude, longitude = PLACES.T
    around = [
        (west <= angle) & (angle <= east + 360 * (west > east))
        for angle in (longitude - 360, longitude, longitude + 360)
    ]
    expected = np.flatnonzero(np.any(around, axis=0) & (latitude >= -35)).tolist()
    assert index("geo").box([-35, west], [90, east]).tolist() == expected
    assert index("sky").box([west, -35], [east, 90]).tolist() == expected
