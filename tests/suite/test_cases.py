"""Small awkward cases, each with its right value."""

import re

import numpy as np
import pytest

from kdstore import KdstoreError, any_of, between
from kdstore.base.limits import MAX_FILTER_DEPTH
from kdstore.errors import LimitError


def test_textbook_example(index):
    distances, rows = index("six").query([2.1, 3.5], k=3)
    assert rows.tolist() == [[0, 1, 3]]
    assert (distances.dtype, rows.dtype) == (np.float64, np.int64)


def test_equal_distances_go_to_the_lower_row(index):
    assert index("cross").query([0, 0], k=2)[1].tolist() == [[0, 1]]


def test_missing_neighbours_are_inf_and_the_row_count(index):
    distances, rows = index("line").query([0], k=5)
    assert (distances.tolist(), rows.tolist()) == ([[1, 2, 3, np.inf, np.inf]], [[0, 1, 2, 3, 3]])
    assert index("one").query([1, 1, 1], k=2)[1].tolist() == [[0, 1]]
    with pytest.raises(KdstoreError, match="missing neighbour"):
        index("line").take(rows)


def test_no_queries_give_empty_results(index):
    table, none = index("table"), np.empty((0, 3))
    assert [part.shape for part in table.query(none, k=4)] == [(0, 4), (0, 4)]
    assert table.classify(none).probabilities.shape == (0, 6)
    assert table.regress(none, "price").shape == table.count(none, 1).shape == table.take([])["price"].shape == (0,)
    assert table.radius(none, 1).offsets.tolist() == [0]


def test_float64_keeps_its_precision(index):
    assert index("double").query([3948996.09])[1].tolist() == [[1]]


@pytest.mark.parametrize("count", [1, 7, 500])
def test_a_query_is_not_rounded_to_float32(index, count):
    distances, rows = index("single").query(np.full((count, 1), 3948996.6))
    assert (rows == 1).all()
    assert (distances == 3948997 - 3948996.6).all()


def test_a_large_p_does_not_overflow(index):
    assert index("four").query([0, 0, 0, 0], p=1000)[0].tolist() == [[4.0]]


def test_radii_are_inclusive(index):
    one, reach = index("one"), np.sqrt(3)
    assert one.count([[0, 0, 0], [0, 0, 0], [1, 1, 1]], [reach, np.nextafter(reach, 0), 0]).tolist() == [1, 0, 1]
    assert one.query([0, 0, 0], max_distance=reach)[1].tolist() == [[0]]


def test_an_exact_match_decides_a_weighted_mean(index):
    assert index("line").regress([1], "value", k=3, weights="distance").tolist() == [1.0]


def test_periodic_points_are_wrapped_but_kept(index):
    distances, rows = index("wrapped").query([0], k=2)
    assert (distances.tolist(), rows.tolist()) == ([[0, 0]], [[0, 1]])
    assert index("wrapped").take([0, 1], ["1"])["1"].tolist() == [1.0, -1e-20]


def test_the_date_line_is_no_barrier(index):
    distances, rows = index("dateline").query([0, -179.9])
    assert (round(distances[0, 0]), rows[0, 0]) == (22_239, 0)


def test_vote_ties(index):
    assert index("cross").classify([0, 0], k=2).labels.tolist() == [9]
    assert index("cross").classify([0, 0], k=2, ties="nearest").labels.tolist() == [10]
    assert index("line").classes.tolist() == ["-1.5", "9", "10"]


def test_no_voter_means_no_label(index):
    vote = index("cross").classify([[1, 0], [50, 50]], max_distance=0.5)
    assert vote.labels.tolist() == [10, None]
    assert vote.probabilities.tolist() == [[0, 1], [0, 0]]
    assert np.isnan(index("line").regress([50], "value", max_distance=1)).all()


def bad_at(row, value, count=300):
    queries = np.zeros((count, 3))
    queries[row, 2] = value
    return queries


@pytest.mark.parametrize(
    ("name", "call", "message"),
    [
        ("table", lambda index: index.query([0, 0, 0], k=0), "k must be"),
        ("table", lambda index: index.query([0, 0, 0], k=2.5), "k must be"),
        ("table", lambda index: index.query([[0, 0]]), "2 dimensions, but the index has 3"),
        ("table", lambda index: index.query([["a", 0, 0]]), "must be real numbers"),
        ("table", lambda index: index.query(bad_at(0, np.nan, 1)), "row 0, column 2"),
        ("table", lambda index: index.query(bad_at(200, np.inf)), "row 200, column 2"),
        ("table", lambda index: index.classify(bad_at(299, np.nan)), "row 299, column 2"),
        ("table", lambda index: index.count(bad_at(5, 3e200), 1), "at most 1e+150"),
        ("table", lambda index: index.radius(bad_at(5, -3e200), 1), "at most 1e+150"),
        ("table", lambda index: index.query([0, 0, 0], p=0.5), "p must be a number from 1"),
        ("table", lambda index: index.radius([0, 0, 0], -1), "0 or more"),
        ("table", lambda index: index.radius([0, 0, 0], [1, 2]), "one for each"),
        ("table", lambda index: index.box([1, 1, 1], [0, 2, 2]), "swap them"),
        ("table", lambda index: index.regress([0, 0, 0], "name"), "holds text"),
        ("table", lambda index: index.query([0, 0, 0], where={"colour": 1}), "'price', 'stock'"),
        ("table", lambda index: index.query([0, 0, 0], where={"price": "low"}), "not a number"),
        ("table", lambda index: index.query([0, 0, 0], where={"name": between(1, 2)}), "holds text"),
        ("table", lambda index: index.query(np.zeros((2**13, 3)), k=2**20), "over the limit"),  # 2^33 results
        ("table", lambda index: index.take([-1]), "no row -1"),
        ("table", lambda index: index.take([2**32]), "no row 4294967296"),
        ("six", lambda index: index.classify([0, 0]), "no labels"),
        ("cosine", lambda index: index.query([[1] * 5, [0] * 5]), "row 1 is a zero vector"),
        ("geo", lambda index: index.query([139.7, 35.7]), "swapped"),
        ("geo", lambda index: index.query([0, 0], p=1), "minkowski"),
    ],
)
def test_bad_input_names_its_cause(index, name, call, message):
    with pytest.raises(KdstoreError, match=re.escape(message)):
        call(index(name))


def test_a_filter_may_be_nested_equally_deep_everywhere(index):
    where = {"id": 2**62}
    for row in range(1, MAX_FILTER_DEPTH + 1):
        where = any_of(where, {"id": 2**62 + row})
    assert index("table").count([0, 0, 0], 9, where=where).tolist() == [MAX_FILTER_DEPTH + 1]
    with pytest.raises(LimitError, match="nested"):
        index("table").count([0, 0, 0], 9, where=any_of(any_of(where)))
