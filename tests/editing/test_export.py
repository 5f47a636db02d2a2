"""An index gives its table back, and can be built again."""

import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import kdstore
from archiving import ARCHIVE
from kdstore.errors import AmbiguousInputError, DamagedIndexError, DataError
from kdstore_client import connect
from serving import serve
from web import call

TYPED = pa.table(
    {
        "id": [2**63 - 1, -5, 7],
        "y": pa.array([0.3, 1e-30, -0.0], pa.float32()),
        "note": ["=1+1", "", None],
        "x": pa.array([1, 2, 3.5], pa.float32()),
        "label": ["007", None, " é\n"],
        "price": [np.inf, None, 0.1 + 0.2],
        "open": [True, None, False],
    }
)


@pytest.mark.parametrize("shards", ["", "--shards 3"])
@pytest.mark.parametrize("space", ["", "--metric minkowski"])
def test_csv_comes_back_as_it_went_in(stores, run, shards, space):
    stores.rows[7]["lon"] = ""
    lines = stores.save("stores.csv", stores.rows, lineterminator="\n").read_text().splitlines(keepends=True)
    run(f"build stores.csv -o x --skip-bad-rows {shards} {space}")
    with serve("x") as server:
        for target in ("x", server.url):
            result = run(f"export {target}")
            assert (result.stdout, result.stderr) == ("".join(lines[:8] + lines[9:]), "")


def test_parquet_is_lossless_and_csv_says_what_it_guarded(run):
    built = kdstore.build(TYPED, "x.h5", coords="x,y", key="id")
    run("export x.h5 -o x.parquet")
    assert pq.read_table("x.parquet").cast(TYPED.schema).equals(TYPED)
    assert kdstore.build("x.parquet", coords="x,y", key="id").version == built.version
    guarded, exact = run("export x.h5"), run("export x.h5 --no-formula-guard")
    assert (guarded.rows[0]["note"], guarded.rows[0]["y"]) == ("'=1+1", "0.3") and "1 cell that a" in guarded.stderr
    assert (exact.rows[0]["note"], exact.stderr) == ("=1+1", "")
    run("export x.h5 -o x.h5 --format csv", 2)


@pytest.mark.parametrize(
    ("names", "unit"), [(("ra", "dec"), "hours"), (("ra", "dec"), "radians"), (("ra_rad", "dec_deg"), None)]
)
def test_angles_come_back_in_their_unit(run, names, unit):
    random = np.random.default_rng(0)
    table = pa.table(dict(zip(names, random.random((2, 2000)).round(9), strict=True)))
    for given, as_typed in ((table, True), (pa.table(dict(zip(names, random.random((2, 2000)), strict=True))), False)):
        built = kdstore.build(given, "x.h5", angle_unit=unit)
        run("export x.h5 -o x.parquet")
        assert kdstore.build("x.parquet", angle_unit=unit).version == built.version
        assert pq.read_table("x.parquet").equals(given) or not as_typed


@pytest.mark.parametrize(
    "path", sorted(ARCHIVE.glob("format-*/*.h5")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_an_index_keeps_everything_on_its_way_into_shards_and_back(path, tmp_path):
    kdstore.build(path, tmp_path / "set", shards=3)
    again, original = kdstore.build(tmp_path / "set").info, kdstore.open(path).info
    assert again.built_from == ("set",)
    assert replace(again, version="") == replace(original, version="")
    assert again.version == kdstore.build(path).version


def test_an_index_is_built_again_in_another_way(stores, run):
    run("build stores.csv -o a.h5 --key store_id --coords lon,lat --metric minkowski --scale minmax -p 1 -k 3")
    assert "Key: 'store_id'" in run("build a.h5 -o a.h5 --metric geo").stderr
    assert kdstore.open("a.h5").version == kdstore.build("stores.csv", key="store_id", k=3).version
    run("build a.h5 -o b.h5 --coords staff,lat --period 99 --label price --key zip --keep none")
    info = kdstore.open("b.h5").info
    assert (info.metric, info.period, list(info.kinds)) == ("minkowski", (99, 99), ["staff", "lat", "price", "zip"])
    assert kdstore.build("b.h5", scale="standard", key="none").info.key is None
    with serve("a.h5") as server:
        assert kdstore.build(connect(server.url)).version == kdstore.open("a.h5").version
    with pytest.raises(DataError, match=r"a\.h5, row 0: the key 1000"):
        kdstore.build(["a.h5", "a.h5"])
    assert len(kdstore.build(["a.h5", stores.save("more.csv", [stores.new(400)])])) == 301
    with pytest.raises(AmbiguousInputError, match="x is often the longitude"):
        kdstore.build(kdstore.build({"x": [1.5, 2], "y": [3, 4]}), metric="geo")


@pytest.mark.parametrize("shards", [None, 2])
def test_info_says_when_and_from_what(stores, tmp_path, run, shards):
    began = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    index = kdstore.build(stores.path, "x", shards=shards)
    assert kdstore.build(stores.save("copy.csv", stores.rows), "y", shards=shards).version == index.version
    with serve("x", "--http", 0) as server:
        for text in (run("info x").stdout, run(f"info {server.url}").stdout, call(server, "/v1/x").text):
            assert "stores.csv" in text and index.info.built_at in text and tmp_path.name not in text
    assert began <= index.info.built_at <= time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    assert json.loads(run(f"info {ARCHIVE}/format-1/plain.h5 --format json").stdout)["built_at"] is None


def test_a_damaged_origin_is_noticed(stores, run):
    run("build stores.csv -o x.h5")
    Path("x.h5").write_bytes(Path("x.h5").read_bytes().replace(b"stores.csv", b"stares.csv"))
    with pytest.raises(DamagedIndexError, match="/origin"):
        kdstore.open("x.h5")
