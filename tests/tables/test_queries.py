import numpy as np
import pytest

import kdstore
from kdstore.errors import DataError, UsageError
from kdstore.tables.points import Skipped
from kdstore.tables.queries import read_queries, with_settled_types

LABELLED = "id,a,b,label\n1,0,0,3\n2,1,1,4\n"
LON_LAT = "lon,lat,name\n1,2,p\n3,4,q\n"


@pytest.fixture
def ask(saved):
    def ask(built, text, **options):
        info = kdstore.build(saved(built, "built.csv") if isinstance(built, str) else built).info
        return list(read_queries(saved(text), info, **options))

    return ask


@pytest.mark.parametrize(
    ("built", "text", "options"),
    [
        (LABELLED, " B,extra,A\n6,x,5\n", {}),
        (LABELLED, "5,6\n", {}),
        (LABELLED, "9,5,6,3\n", {}),
        (LABELLED, "p,q\n6,5\n", {"coords": "q,p"}),
        (LON_LAT, "Longitude,Latitude\n6,5\n", {}),
        (LON_LAT, "lon,lat\n6,5\n", {"coords": "lon,lat"}),
        (LON_LAT, "6,5,r\n", {}),
        (LON_LAT, "6,5\n", {"coords": "2,1"}),
        (LON_LAT, "n,geom\nr,POINT (6 5)\n", {}),
        (LON_LAT, '{"type": "Feature", "properties": {}, "geometry": {"type": "Point", "coordinates": [6, 5]}}', {}),
        (LON_LAT, "lat,lon\n5°00'00\"N,6 00 00 E\n", {}),
        ("ra,dec\n100,20\n", "dec,ra\n+06:00:00,00:20:00\n", {}),
        (LABELLED, '{"v": [5, 6], "w": [1, 2], "n": 3}\n', {"coords": "v"}),
        (np.eye(2), "id,p,q,note\n1,5,6,x\n", {}),
    ],
)
def test_columns_are_matched(ask, built, text, options):
    assert ask(built, text, **options)[0].points.tolist() == [[5, 6]]


@pytest.mark.parametrize(
    ("built", "text", "error", "message"),
    [
        (LON_LAT, "6,5\n", UsageError, "coords='2,1'"),
        (LABELLED, "a,c\n5,6\n", DataError, "no column 'b'"),
        (LABELLED, "5,6,7\n", DataError, "3 columns.*2 dimensions"),
        (LABELLED, "a,b\n5,6\n7,nan\n", DataError, r"line 3, column 2 \('b'\)"),
    ],
)
def test_a_mismatch_is_refused(ask, built, text, error, message):
    with pytest.raises(error, match=message):
        ask(built, text)


@pytest.mark.parametrize("text", ["Label,a,b\n4,5,6\n", "9,5,6,4\n", "a,b,class\n5,6,4.0\n"])
def test_true_labels(ask, text):
    assert repr(ask(LABELLED, text, label=True)[0].labels.to_pylist()) == "[4]"


def test_skipped_queries_keep_the_others_numbers(ask):
    (batch,) = ask(LABELLED, "a,b,r\n1,2,3\n?,2,3\n1,2,-1\n4,5,6\n", radius="r", skipped=(skipped := Skipped()))
    assert (batch.numbers.tolist(), batch.radii.tolist(), skipped.count) == ([0, 3], [3, 6], 2)


def test_a_header_of_numbers_is_no_query(saved):
    path = saved("2019,2020\n5,6\n")
    info = kdstore.build(path, header=True).info
    with pytest.raises(UsageError, match="header=True"):
        next(read_queries(path, info))
    assert next(read_queries(path, info, header=True)).points.tolist() == [[5, 6]]


def test_own_columns_get_one_type(ask, small_blocks):
    batches = list(with_settled_types(ask(LABELLED, "a,b,n\n" + "1,2,3\n" * 99 + "1.5,2,x\n", with_columns=True)))
    assert len(batches) > 1
    assert {tuple(str(cells.type) for cells in batch.columns.values()) for batch in batches} == {
        ("double", "int64", "large_string")
    }
