"""Results as tables, and as things to look at."""

import io
import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import kdstore
from kdstore.errors import UsageError
from kdstore.learn.evaluate import evaluate
from kdstore.learn.tune import tune
from kdstore.output.writers import write_table
from kdstore_client import connect
from serving import serve, wait_for

RANDOM = np.random.default_rng(0)
POINTS, QUERIES = RANDOM.random((400, 2)), RANDOM.random((150, 2))
COLUMNS = {"name": [f"n{row}" for row in range(400)], "row": np.arange(400), "size": [None, *range(399)]}
LABELS = [None, *np.arange(399) % 3]


@pytest.fixture(scope="module", params=["file", "shards", "remote"])
def opened(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "x"
    index = kdstore.build(POINTS, path, labels=LABELS, columns=COLUMNS, shards=3 if request.param == "shards" else None)
    if request.param != "remote":
        yield index, path
        return
    with serve(path) as server:
        yield connect(server.url), server.url


@pytest.mark.parametrize("count", [1, 150])
@pytest.mark.parametrize("columns", ["all", "none", ["size", "column1"]])
def test_a_table_is_what_the_command_prints(opened, run, count, columns):
    (index, target), queries = opened, QUERIES[:count]
    np.save("q.npy", queries)
    shown = columns if isinstance(columns, str) else ",".join(columns)
    for command, table in [
        ("query -k 4 --max-distance 0.04", index.query_table(queries, 4, columns, max_distance=0.04)),
        ("query -k 900 --where label=1", index.query_table(queries, 900, columns=columns, where={"label": 1})),
        ("radius -r 0.05 --limit 3", index.radius_table(queries, 0.05, columns, limit=3)),
        ("radius -r 0", index.radius_table(queries, 0, columns)),
    ]:
        run(f"{command} {target} q.npy --columns {shown} -o out.parquet")
        assert table.equals(pq.read_table("out.parquet")) and len(table.to_pandas()) == len(table)
    for empty in (index.query_table(queries[:0], columns=columns), index.radius_table(queries[:0], 1, columns)):
        assert (len(empty), empty.schema) == (0, table.schema)
    with pytest.raises(UsageError, match="'limit' is not an option of query"):
        index.query_table(queries, limit=1)


def test_a_remote_table_needs_one_call_however_its_replies_are_cut(tmp_path):
    index = kdstore.build(POINTS, tmp_path / "x.h5", columns={"text": [f"{row:01000}" for row in range(400)]})
    with serve(tmp_path / "x.h5", "--access-log") as server:
        remote = connect(server.url)
        assert remote.query_table(QUERIES[:2], 3).equals(index.query_table(QUERIES[:2], 3))
        assert remote.radius_table(QUERIES, 0.3).equals(index.radius_table(QUERIES, 0.3))
        wait_for(lambda: "StreamRadius" in server.log)
        assert re.findall(r"method=(\w+)", server.log) == ["Describe", "Query", "StreamRadius"]


def test_hits_can_be_indexed_and_iterated(opened):
    hits, expected = opened[0].radius(QUERIES, 0.04), [opened[0].radius(query, 0.04) for query in QUERIES]
    for found in (list(hits), [hits[number] for number in range(-150, 0)], list(hits[::-1])[::-1]):
        assert [(distances.tolist(), rows.tolist()) for distances, rows in found] == [
            (one.distances.tolist(), one.rows.tolist()) for one in expected
        ]
    assert np.array_equal(hits[5:7][1].rows, hits[np.int64(6)].rows) and len(hits[:0]) == 0
    with pytest.raises(IndexError):
        hits[150]


@pytest.mark.parametrize("rows", [[], [0], [5], [[5, 0]]])
def test_a_dtype_does_not_depend_on_the_rows(opened, rows):
    taken = opened[0].take(np.array(rows, int), ["label", "size", "row"])
    assert [cells.dtype for cells in taken.values()] == [object, object, np.int64]


def test_each_repr_is_short_and_readable():
    index = kdstore.build(POINTS, labels=np.array(["oak", "x" * 9000])[np.arange(400) % 2], columns=COLUMNS)
    vote, hits = index.classify(QUERIES), index.radius(QUERIES, 0.5)
    results = [index, index.info, vote, vote.winners, hits, next(index.iter_radius(QUERIES, 0.5))]
    results += [evaluate(index), evaluate(index, column="size"), tune(index), tune(index, column="size")]
    assert all(len(text) < 200 and "\n" not in text and "array" not in text for text in map(repr, results))
    assert repr(index.classify(POINTS[0], 1)) == "<Vote: 1 query, winners ['oak' 100%]>"
    assert repr(index.radius(POINTS[:2], 0)) == "<Hits: 2 hits for 2 queries, rows [[0], [1]]>"


class Terminal(io.BytesIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("width", [20, 40, 80, 200])
def test_a_terminal_gets_rounded_distances_and_lines_that_fit(monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    batch = {
        "distance": pa.array([1 / 3, 7613048.924956388, None]),
        "name": pa.array(["東京" * 40, "e\u0301" * 99, None]),
        "price": pa.array([0.123456789, 1, 2]),
        "note": pa.array(["a", "b" * 70, "c"]),
    }
    write_table([batch, batch], terminal := Terminal(), "table")
    write_table([batch], file := io.BytesIO(), "table")
    lines = terminal.getvalue().decode().splitlines()
    sizes = [
        sum((unicodedata.east_asian_width(c) == "W") + (not unicodedata.combining(c)) for c in line) for line in lines
    ]
    assert max(sizes) <= width and [line.split()[0] for line in lines[1:3]] == ["0.333333", "7613049"]
    assert ("0.123456789" in lines[1], lines[0].endswith("…")) == (width >= 40, width < 80)
    assert all(text in file.getvalue().decode() for text in (repr(1 / 3), "b" * 70, "東京" * 40))
