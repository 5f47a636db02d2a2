"""Filters: tested on each candidate or through bitmaps, their cache, their spelling, and dates."""

import datetime as dt
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest

import brute
import kdstore
from kdstore import any_of, between, other_than
from kdstore.errors import UsageError
from kdstore.interface.search import NotBriefError, checked_search
from kdstore.interface.spelling import parse_where
from kdstore.search import selection

COUNT = 60_000
POINTS = np.random.default_rng(0).random((COUNT, 2))
COLUMNS = {
    "id": np.arange(COUNT),
    "draw": np.random.default_rng(1).normal(size=COUNT),
    "tag": np.random.default_rng(2).choice(["a", "b", "ab", "é", "longer than eight"], COUNT),
}


@pytest.fixture
def index():
    return kdstore.build(POINTS, columns=COLUMNS)


def has_bitmaps(index, where):
    return index.tree.selections.of(checked_search(index.info, where=where)).bitmaps is not None


def random_filter(random, depth=0):
    """A filter, and the points that pass it."""
    if depth < 3 and random.random() < 0.6:
        parts, masks = zip(*(random_filter(random, depth + 1) for _ in range(random.integers(1, 4))), strict=True)
        return (any_of(*parts), np.any(masks, 0)) if random.random() < 0.6 else (list(parts), np.all(masks, 0))
    name = str(random.choice(list(COLUMNS)))
    values = random.choice(COLUMNS[name], random.integers(2, 5)).tolist()
    test, mask = values, np.isin(COLUMNS[name], values)
    if name != "tag" and random.random() < 0.7:
        test, mask = between(min(values), max(values)), (COLUMNS[name] >= min(values)) & (COLUMNS[name] <= max(values))
    return ({name: other_than(test)}, ~mask) if random.random() < 0.4 else ({name: test}, mask)


@pytest.mark.parametrize("seed", range(20))
def test_candidates_and_bitmaps_agree_with_brute_force(index, seed):
    random = np.random.default_rng(seed)
    (where, keep), k = random_filter(random), int(random.choice([1, 5, 40]))
    queries = random.random((3000, 2))
    expected = brute.nearest(POINTS, queries[:2], k, keep=keep)
    brute.assert_same(index.query(queries[:2], k, where=where), expected)
    brute.assert_same([found[:2] for found in index.query(queries, k, where=where)], expected)
    assert has_bitmaps(index, where)


def test_bitmaps_are_built_only_for_a_rare_filter(index):
    common, rare = {"id": between(0, COUNT // 100)}, {"id": 7}
    for query in POINTS[:2000]:
        index.query(query, 3, where=common)
    assert index.query([0.5, 0.5], 2, where=rare)[1].tolist() == [[7, COUNT]]
    assert (has_bitmaps(index, common), has_bitmaps(index, rare)) == (False, True)


def test_a_brief_search_gives_up_rather_than_make_a_pass(index):
    search, point = checked_search(index.info, k=2, where={"id": 7}, brief=True), np.array([[0.5, 0.5]])
    with pytest.raises(NotBriefError):
        index.answer_query(point, search)
    expected = index.answer_query(point, search._replace(brief=False))
    brute.assert_same(index.answer_query(point, search), expected)


def test_the_cache_is_bounded_in_bytes_with_its_keys(index, monkeypatch):
    monkeypatch.setattr(selection, "CACHE_BYTES", 2**21)
    index.query([0, 0], where={"id": 1})
    tracemalloc.start()
    for start in range(40):
        index.query([0, 0], where={"id": list(range(1000 + start, 11_000))})
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 1.25 * 2**21


def passing(index, where):
    return index.box([-np.inf], [np.inf], where=where).tolist()


MOMENTS = ["2019-12-31T23:59:59.999", "2020-01-01", "2020-01-01 23:30-01:00", None, "2020-02-29T12:00Z", "1815-06-18"]


@pytest.mark.parametrize(
    ("test", "rows"),
    [
        (between("2020-01-01", None), [1, 2, 4]),
        (between(None, "2020-01-01"), [0, 1, 5]),
        (between("2020-02", "2020-02"), [4]),
        (between(dt.date(2020, 1, 2), dt.datetime(2020, 2, 29, 12)), [2, 4]),
        (between(np.datetime64("1800-01-01"), "2019-12-31T23:59:59.998"), [5]),
        (other_than(between("2020-01-01", None)), [0, 3, 5]),
    ],
)
def test_ranges_of_iso_dates(test, rows):
    index = kdstore.build(np.arange(6.0), columns={"at": MOMENTS})
    assert passing(index, {"at": test}) == rows
    assert index.take(range(6), "at")["at"].tolist() == MOMENTS


@pytest.mark.parametrize(
    ("cells", "low"),
    [
        (pa.array([dt.date(2020, 1, day) for day in (1, 2, 3)]), "2020-01-02"),
        (pa.array([dt.datetime(2020, 1, 1, hour) for hour in (1, 2, 3)], pa.timestamp("ns")), "2020-01-01T02:00"),
        (pa.array([0, 3600, 7200], pa.timestamp("s", "Asia/Tokyo")), "1970-01-01T01:00Z"),
        (pa.array([dt.time(8), dt.time(9, 30), dt.time(17)]), "09:30"),
    ],
)
def test_ranges_of_typed_dates_and_times(cells, low):
    index = kdstore.build(pa.table({"x": [0.0, 1, 2], "at": cells, "name": list("abc")}), coords="x", label="name")
    assert passing(index, {"at": between(low)}) == [1, 2]


@pytest.mark.parametrize("cells", [["2020-01-01", "soon"], ["01/02/2020", "02/02/2020"], ["10:00", "11:00"], [1, 2]])
def test_a_range_of_dates_on_anything_else_is_an_error(cells):
    with pytest.raises(UsageError, match="column 'at': it holds"):
        kdstore.build([0.0, 1], columns={"at": cells}).query([0], where={"at": between("2020-01-01")})


@pytest.fixture(scope="module")
def spelled():
    countries = ["Trinidad and Tobago", "FR", "DE", None, "a or b=c"]
    days = ["2020-01-01T12:00", "2020-01-02", "2020-01-03", None, "2021-01-01"]
    return kdstore.build(np.arange(5.0), columns={"country": countries, "id": range(5), "first day": days})


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("id!=3", [0, 1, 2, 4]),
        ("id != 1..3", [0, 4]),
        ("country!=FR,DE", [0, 3, 4]),
        ("country!=", [0, 1, 2, 4]),
        ("country=FR or id>3", [1, 4]),
        ("id=0 OR id>1 and country=DE or country=", [0, 2, 3]),
        ("country=Trinidad and Tobago or first day>2020-06-01", [0, 4]),
        ('country="a or b=c"', [4]),
        ("first day=2020-01-02..", [1, 2, 4]),
        ("first day>2020-01-01", [1, 2, 4]),
        ("first day<=2020-01-01", [0]),
        ("first day<2020-01-01T12:00", []),
    ],
)
def test_spelling(spelled, text, rows):
    assert passing(spelled, parse_where([text], spelled)) == rows


@pytest.mark.parametrize(("text", "words"), [("id=1 or contry=FR", "no column 'contry'"), ("id>2020-01-01", "numbers")])
def test_a_slip_in_a_filter_is_an_error(spelled, text, words):
    with pytest.raises(UsageError, match=words):
        passing(spelled, parse_where([text], spelled))


def test_a_brief_box_gives_up_rather_than_list_a_whole_subtree():
    index = kdstore.build(np.random.default_rng(0).random((100_000, 2)))
    search = checked_search(index.info, brief=True)
    with pytest.raises(NotBriefError):
        index.tree.in_box(np.zeros(2), np.ones(2), search, (0, len(index)), 256)
    assert index.answer_count(np.zeros((1, 2)), 2.0, search).tolist() == [len(index)]
