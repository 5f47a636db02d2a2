"""Every query command, against a file and against a server."""

import json

import numpy as np
import pyarrow.parquet
import pytest

import kdstore
from serving import serve

SHOPS = """x,y,label,price,distance,town
0,0,a,1,near,"Washington, D.C."
3,4,b,2,mid,NA
6,8,b,,far,=cmd
0,1,a,4,near,
"""
PLACES = "lon,lat,name\n179.9,0,east\n170,0,west\n-179,0,over\n"
POINTS = np.random.default_rng(0).integers(0, 40, (3000, 2)) / 4


@pytest.fixture(scope="module")
def indexes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("indexes")
    for name, text in (("shops", SHOPS), ("places", PLACES)):
        (folder / name).write_text(text)
        kdstore.build(folder / name, folder / f"{name}.h5", coords="1,2").close()
    kdstore.build(POINTS, folder / "grid.h5", columns={"twice": 2 * np.arange(len(POINTS))}).close()
    return folder


@pytest.fixture(scope="module", params=["file", "server"])
def at(request, indexes):
    """An index's name -> its TARGET."""
    if request.param == "file":
        yield lambda name: indexes / f"{name}.h5"
        return
    with serve(*indexes.glob("*.h5")) as server:
        yield lambda name: f"{server.url}/{name}"


def column(result, name):
    return [row[name] for row in result.rows]


def test_query_gives_the_records_back(run, at):
    assert run(f"query {at('shops')} --point 6,8 -k 2").stdout == (
        "query,rank,row,distance,label,price,match_distance,town\n0,1,2,0.0,b,,far,'=cmd\n0,2,1,5.0,b,2,mid,NA\n"
    )


def test_a_missing_neighbour_is_not_shown(run, at):
    assert column(run(f"query {at('shops')} --point 0,0 -k 99999999999"), "row") == ["0", "3", "1", "2"]
    assert (
        run(f"query {at('shops')} --point 90,90 --max-distance 1 --columns none").stdout == "query,rank,row,distance\n"
    )


def test_with_input_joins_two_files(run, at):
    command = f"query {at('shops')} - --with-input --max-distance 1 --columns town"
    queries = "town,Y,X,code\nhome,4.50,3,007\naway,90,90,1\n"
    assert run(command, input=queries).stdout == (
        "query,query_town,Y,X,code,rank,row,distance,town\n0,home,4.50,3,007,1,1,0.5,NA\n1,away,90,90,1,,,,\n"
    )
    run(f"{command} -o out.parquet", input=queries)
    rows = json.loads(run(f"{command} --format json", input=queries).stdout)
    assert rows == pyarrow.parquet.read_table("out.parquet").to_pylist()
    assert [(row["Y"], row["code"], row["row"]) for row in rows] == [(4.5, "007", 1), (90, "1", None)]


@pytest.mark.parametrize("command", ["query", "classify", "regress", "radius -r 1", "count -r 1"])
def test_no_queries_give_a_header(run, at, command):
    column = "--column price" * (command == "regress")
    lines = run(f"{command} {at('shops')} - --with-input {column}", input="x,y\n").stdout.splitlines()
    assert [line[:10] for line in lines] == ["query,x,y,"]


@pytest.mark.parametrize(
    ("tests", "rows"),
    [
        ("--where town=NA", [1]),
        ("--where 'town=Washington, D.C.'", [0]),
        ("--where town=", [3]),
        ("--where distance=mid,far", [1, 2]),
        ("--where price=1..2", [0, 1]),
        ("--where price=2..", [1, 3]),
        ("--where price!=2", [0, 2, 3]),
        ("--where 'town=NA or price>2'", [1, 3]),
        ("--where 'price>2'", [3]),
        ("--where 'y<4'", [0, 3]),
        ("--where 'price>=2' --where LABEL=a", [3]),
    ],
)
def test_where(run, at, tests, rows):
    for command in ("query --point 0,0 -k 9", "radius --point 0,0 -r inf", "box --low -inf,0 --high 9,9"):
        assert sorted(map(int, column(run(f"{command} {at('shops')} {tests}"), "row"))) == rows


def test_classify_and_regress(run, at):
    points = "--point 0,0 --point 90,90 --max-distance 9 -k 4"
    assert run(f"classify {at('shops')} {points} --probabilities").stdout == (
        f"query,label,probability,p_a,p_b\n0,a,{2 / 3},{2 / 3},{1 / 3}\n1,,,,\n"
    )
    assert run(f"regress {at('shops')} {points} --column price").stdout == f"query,value\n0,{7 / 3}\n1,\n"


def test_self(run, at):
    result = run(f"query {at('shops')} --self")
    assert (column(result, "query"), column(result, "row")) == (list("0123"), list("3310"))


def test_the_globe(run, at):
    (hit,) = run(f"query {at('places')} --point 0,-179.9").rows
    assert (hit["label"], round(float(hit["distance"]))) == ("east", 22_239)


@pytest.mark.parametrize(
    ("radius", "count"),
    [
        ("22240", 1),
        ("22238m", 0),
        ("22.3km", 1),
        ("13.8mi", 0),
        ("13.9mi", 1),
        ("1deg", 2),
        ("13arcmin", 1),
        ("719arcsec", 0),
    ],
)
def test_units(run, at, radius, count):
    assert column(run(f"count {at('places')} --point 0,-179.9 -r {radius}"), "count") == [str(count)]


def test_a_box_across_the_date_line(run, at):
    assert run(f"box {at('places')} --low -1,175 --high 1,-175").stdout == (
        "row,lat,lon,label\n0,0.0,179.9,east\n2,0.0,-179.0,over\n"
    )


def test_a_column_of_radii(run, at):
    queries = "lat,lon,reach\n0,-179.9,1\n0,-179.9,5000\n"
    result = run(f"radius {at('places')} - --radius-column reach --unit km --limit 2 --with-input", input=queries)
    assert [(row["query"], row["label"]) for row in result.rows] == [("0", ""), ("1", "east"), ("1", "over")]


@pytest.mark.parametrize("command", ["query -k 7", "query -k 7 --algorithm brute", "radius -r 0.75"])
def test_many_batches_match_brute_force(run, at, monkeypatch, command):
    monkeypatch.setattr("kdstore.tables.table.CHUNK_BYTES", 1000)
    monkeypatch.setattr("kdstore.output.rows._BATCH_CELLS", 900)
    monkeypatch.setitem(kdstore.Index.iter_radius.__kwdefaults__, "piece_hits", 37)
    np.save("q.npy", queries := POINTS[:150] + 0.25)
    expected = []
    for number, distances in enumerate(np.sqrt(((queries[:, None] - POINTS) ** 2).sum(axis=2))):
        order = np.argsort(distances, kind="stable")
        order = order[distances[order] <= 0.75] if "radius" in command else order[:7]
        expected += [[number, rank, row, distances[row], 2 * row] for rank, row in enumerate(order, 1)]
    assert [list(map(float, row.values())) for row in run(f"{command} {at('grid')} q.npy").rows] == expected


def test_info(run, at):
    facts = json.loads(run(f"info {at('shops')} --format json").stdout)
    assert (
        facts | {"points": 4, "dimensions": 2, "coords": ["x", "y"], "metric": "minkowski", "classes": ["a", "b"]}
        == facts
    )
    assert "'price' (int)" in run(f"info {at('shops')}").stdout


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("query {shops}", 2, "--point"),
        ("query {shops} --point 1,2,3", 1, "3 dimensions, but the index has 2"),
        ("query {shops} --point 1,nan", 1, "finite"),
        ("query {shops} --point one", 2, "not numbers"),
        ("query {shops} --point 1,2 -k 0", 2, "-k"),
        ("query {shops} --point 1,2 -p 0.5", 2, "p must be"),
        ("query {shops} --point 1,2 --where colour=red", 2, "'price'"),
        ("query {shops} --point 1,2 --where price", 2, "COLUMN=A"),
        ("query {shops} --point 1,2 --where town=1..2", 2, "holds text"),
        ("query {shops} absent.csv", 1, "absent.csv"),
        ("query {places} --point 139.7,35.7", 1, "swapped"),
        ("classify {grid} --point 1,2", 2, "--label"),
        ("regress {shops} --point 1,2", 2, "holds text"),
        ("radius {shops} --point 1,2", 2, "-r RADIUS"),
        ("radius {shops} --point 1,2 -r 3km", 2, "bare number"),
        ("count {places} --point 1,2 -r -3", 2, "0 or more"),
    ],
)
def test_an_error_is_short_and_names_the_fix(run, at, command, code, message):
    result = run(command.format(**{name: at(name) for name in ("shops", "places", "grid")}), code)
    assert message in result.stderr
    assert (result.stdout, len(result.stderr.splitlines()) <= 2) == ("", True)
