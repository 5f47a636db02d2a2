"""Rows by their keys, in every kind of index."""

import json
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import brute
import kdstore
from kdstore import any_of, between, other_than
from kdstore.errors import DamagedIndexError, DataError, UsageError
from kdstore.v1 import kdstore_pb2 as pb
from kdstore_client import connect
from serving import serve
from web import call
from wire import failure

COUNT = 200_000  # enough for some hashes to be shared
RANDOM = np.random.default_rng(0)
POINTS = RANDOM.integers(0, 40, (COUNT, 2)).astype(float)
NUMBERS = np.append(RANDOM.permutation(10 * COUNT)[: COUNT - 2] - 1000, [2**63 - 1, -(2**63)])
KEYS = {"number": NUMBERS.tolist(), "text": [f"é {number},&" for number in NUMBERS]}
SIZES = np.arange(COUNT) % 10


@pytest.fixture(scope="module", params=["memory", "file", "shards", "remote"])
def indexes(request, tmp_path_factory):
    folder, kind = tmp_path_factory.mktemp("keys"), request.param
    options = {} if kind == "memory" else {"memory": "4MB", "shards": 3 if kind == "shards" else None}
    built = {
        name: kdstore.build(
            POINTS, folder / f"{name}.h5" if options else None, columns={"id": keys, "size": SIZES}, key="id", **options
        )
        for name, keys in KEYS.items()
    }
    with ExitStack() as stack:
        if kind == "remote":
            server = stack.enter_context(serve(folder))
            built = {name: connect(f"{server.url}/{name}") for name in built}
        yield built


@pytest.mark.parametrize("kind", KEYS)
def test_every_key_gives_its_row(indexes, kind):
    index, keys = indexes[kind], KEYS[kind]
    assert np.array_equal(index.rows_of(keys), np.arange(COUNT))
    for some in (
        keys[:3],
        tuple(keys[:3]),
        np.array(keys[:3]),
        pd.Series(keys[:3]),
        pa.array(keys[:3]),
        iter(keys[:3]),
    ):
        assert index.rows_of(some).tolist() == [0, 1, 2]
    assert (index.rows_of(keys[5]).tolist(), index.rows_of([]).dtype, index.info.key) == ([5], np.int64, "id")
    unknown = [None, "", "nobody", 10**7, 2**70, 0.5, np.nan, f"0{keys[0]}"]
    assert index.rows_of([*unknown, keys[9]]).tolist() == [COUNT] * len(unknown) + [9]


def test_a_number_and_its_digits_are_one_key(indexes):
    key = KEYS["number"][4]
    assert indexes["number"].rows_of([str(key), f" {key} ", float(key), np.int32(key)]).tolist() == [4] * 4
    assert kdstore.build([1, 2], columns={"id": ["7", "007"]}, key="id").rows_of([7, "007"]).tolist() == [0, 1]


@pytest.mark.parametrize("kind", KEYS)
def test_a_filter_on_the_key_is_exact(indexes, kind):
    index, keys, queries = indexes[kind], KEYS[kind], POINTS[:5] + 0.3
    rows = np.random.default_rng(1).choice(COUNT, 300, replace=False)
    listed, some = [keys[row] for row in rows], np.isin(np.arange(COUNT), rows)
    first, large = np.arange(COUNT) == 0, SIZES > 4
    for where, keep in [
        ({"id": keys[0]}, first),
        ({"id": [10**7, None]}, ~first & first),
        ({"id": listed, "size": between(5), "column1": between(9)}, some & large & (POINTS[:, 0] >= 9)),
        (any_of({"id": keys[0]}, {"id": listed, "size": between(5)}), first | some & large),
        (any_of({"id": keys[0]}, {"size": between(5)}), first | large),
        ({"id": other_than(keys[0])}, ~first),
    ]:
        expected = brute.nearest(POINTS, queries, 4, keep=keep)
        brute.assert_same(index.query(queries, 4, where=where), expected)
        brute.assert_same(index.query(queries, 4, where=where, algorithm="brute"), expected)
        assert index.count(queries, 99, where=where).tolist() == [keep.sum()] * 5
        assert np.array_equal(index.box([0, 0], [99, 99], where=where), np.flatnonzero(keep))


def test_a_filter_on_the_key_makes_no_pass(stores, monkeypatch):
    monkeypatch.setattr("kdstore.search.selection.mark_passing", None)
    index = kdstore.build(stores.path, key="store_id", leaf_size=3)
    assert (index.query(np.zeros((5000, 2)), 2, where={"store_id": 1007})[1] == [1, 300]).all()


@pytest.mark.parametrize("shards", [None, 4])
@pytest.mark.parametrize("column", ["store_id", "zip"])
def test_a_repeated_key_is_named_with_both_lines(stores, tmp_path, shards, column):
    stores.rows[250][column], stores.rows[280][column] = f"{stores.rows[20][column]} ", stores.rows[1][column]
    one, other = stores.save("one.csv", stores.rows[:100]), stores.save("other.csv", stores.rows[100:])
    other.write_text(other.read_text().replace("\n", "\n\n", 3))
    key = stores.rows[20][column]
    with pytest.raises(DataError, match=f"other.csv, line 155: the key {key!r} in column '{column}'.*one.csv, line 22"):
        kdstore.build([one, other], tmp_path / "x", key=column, shards=shards)
    assert not (tmp_path / "x").exists()


@pytest.mark.parametrize("shards", [None, 4])
@pytest.mark.parametrize("cell", ["", "  "])
def test_an_empty_key_is_named_with_its_line(stores, tmp_path, shards, cell):
    stores.rows[40]["store_id"] = cell
    with pytest.raises(DataError, match=r"x\.csv, line 42: the key 'store_id' is empty"):
        kdstore.build(stores.save("x.csv", stores.rows), tmp_path / "x", key="STORE_ID", shards=shards)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ([5] * 3, "row 1: the key 5 .* row 0"),
        (["a", "", "b"], "row 1: the key 'id' is empty"),
        ([1, np.nan, 2], "row 1: the key 'id' is empty"),
        ([1, 2.5, 3], "row 1: the key 'id' is 2.5"),
        ([True, False, True], "text or a whole number"),
    ],
)
def test_bad_keys_in_python(keys, words):
    with pytest.raises(DataError, match=words):
        kdstore.build([1, 2, 3], columns={"id": keys}, key="id")
    with pytest.raises(DataError, match=words):
        kdstore.build(pd.DataFrame({"u": [0.5, 2, 3], "id": keys}), key="id")


def test_the_key_takes_no_other_role(stores):
    table = {"number": [3.0, 1.0, 2.0], "u": [0.5, 2, 3], "name": ["a", "b", "c"]}
    assert kdstore.build(table, key="number", keep="none").info.kinds == {"u": "float", "name": "text", "number": "int"}
    assert kdstore.build(table, key="name").info.label is None
    for options in ({"key": "lat"}, {"key": "name", "label": "name"}, {"key": "nothing"}):
        with pytest.raises(UsageError, match=options["key"]):
            kdstore.build(stores.path, **options)
    with pytest.raises(UsageError, match="names in `columns`"):
        kdstore.build([1, 2], key="id")
    with pytest.raises(UsageError, match="has no key"):
        kdstore.build([1, 2]).rows_of([1])


def test_damaged_keys_are_found_and_do_no_harm(tmp_path):
    with kdstore.build(POINTS[:999], path := tmp_path / "x.h5", columns={"id": KEYS["text"][:999]}, key="id") as index:
        offsets = index.store.file.offsets
    whole = path.read_bytes()
    for name in ("keys", "columns/0/offsets", "locator"):
        path.write_bytes(whole[: offsets[name]] + RANDOM.bytes(800) + whole[offsets[name] + 800 :])
        with kdstore.open(path) as index:
            rows = index.rows_of(KEYS["text"][:999])
            assert ((rows == np.arange(999)) | (rows == 999)).all()
        with pytest.raises(DamagedIndexError, match=name):
            kdstore.verify(path)


def test_get_prints_the_same_records_in_every_interface(stores, run):
    stores.rows[2]["lat"] = ""
    run(f"build {stores.save('x.csv', stores.rows)} -o stores.h5 --key store_id --skip-bad-rows")
    with serve("stores.h5", "--http", 0) as server:
        local, remote = (run(f"get {target} 1035 1014 1007 --format json", 1) for target in ("stores.h5", server.url))
        assert local.stdout == remote.stdout and "1 unknown key: '1014'" in remote.stderr
        records = json.loads(local.stdout)
        assert records[1] | {"name": records[1]["label"]} == stores.rows[1] | {"row": 1, "label": "Café 1"}
        assert records[0]["row"] == 5
        assert list(records[0])[:4] == ["row", "lat", "lon", "label"]
        assert call(server, "/v1/stores/get?key=1035&key=1014&keys=1007").json == records
        assert call(server, "/v1/stores/get", {"keys": [1035, "x", "1007"]}).json == records
        assert call(server, "/v1/stores/get?key=9").json == []
        assert call(server, "/v1/stores/get", {"keys": [[1]]}).status == 400
        assert (
            run(f"get {server.url} --keys-file - --columns staff", input="store_id\n1007\n").stdout
            == "row,staff\n1,1\n"
        )
        reply = server.stub.Get(pb.GetRequest(keys=["1007", "9"]))
        assert (reply.rows, reply.columns[0].name, reply.columns[0].valid) == ([1, 300], "lat", [True, False])
        assert reply.columns[0].floats[0] == stores.rows[1]["lat"]
        assert failure(server.stub.Get, pb.GetRequest(keys=["1"] * 200_000))[0] == "RESOURCE_EXHAUSTED"


def test_a_key_in_a_url_may_be_any_text(tmp_path):
    kdstore.build([1, 2], tmp_path / "x.h5", columns={"id": ["é 1,&", "2"]}, key="id").close()
    with serve(tmp_path / "x.h5", "--http", 0) as server:
        assert call(server, "/v1/x/get?key=%C3%A9+1,%26").json == [{"row": 0, "column1": 1.0, "id": "é 1,&"}]
