"""A stop gives its cause and whole commands. Each works when pasted, and the first builds the right index."""

import json
import shlex
from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest

import kdstore
from kdstore.errors import KdstoreError

# From latitude 60, longitude 10, the first is nearest on the globe, and the second by plain distance.
PLACES = [(60.00031, 10.80012), (60.50018, 10.00047), (61.75064, 12.25093), (59.25127, 13.50342)]
STARS = np.random.default_rng(0).uniform([0, -80], [360, 80], (40, 2)).round(3)


def table(header, row, places=PLACES):
    return header + "".join(row.format(n=7001 + 913 * n, lat=lat, lon=lon) for n, (lat, lon) in enumerate(places))


def stars(factors):
    return "ra,dec\n" + "".join(f"{ra!r},{dec!r}\n" for ra, dec in (STARS / factors).tolist())


@pytest.fixture
def stopped(run):
    """Build from a file, paste every command that is offered, and return the stop with the first command's index."""

    def stopped(content, options="", name="my file.csv", code=2):
        if content is not None:
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        stop = run(f"build {shlex.quote(name)} -o t.h5 {options}", code)
        assert not Path("t.h5").exists()
        stop.commands = [line for line in stop.stderr.splitlines() if line.startswith("kdstore build ")]
        assert stop.commands
        for command in reversed(stop.commands):
            run(command.removeprefix("kdstore "))
        stop.index = kdstore.open("t.h5")
        return stop

    return stopped


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (table("X,Y,OBJECTID\n", "{lon},{lat},{n}\n"), ""),
        (table("x,y,z\n", "{lon},{lat},{n}\n"), ""),
        (table("NR;LAENGE;BREITE\n", "{n};{lon};{lat}\n").replace(".", ","), ""),
        (table("longitud,latitud\n", "{lon:.1f},{lat:.1f}\n"), ""),
        (table("", "{n}\ttown\t{lat}\t{lon}\t{n}\n"), ""),
        (table("", "{n}\ttown\t{lat}\t{lon}\t{n}\n"), "--coords 3,4"),
        (table("", "{n}\ttown\t{lat}\t{lon}\t{n}\n"), "--coords=3,4 --leaf-size 2"),
        (table("x_coord,y_coord,lat,lon,x,y\n", "{n},{n},{lat},{lon},{n},{n}\n"), ""),
        (table("n,where\n", '{n},"({lat}, {lon})"\n'), ""),
        (table("", '{{"n": {n}, "at": [{lon}, {lat}]}}\n'), ""),
        (table("lat,lon,depth,species\n", "{lat},{lon},{n},cod\n"), ""),
    ],
)
def test_the_first_command_measures_degrees_on_the_globe(stopped, content, options):
    index = stopped(content, options).index
    distances, rows = index.query([60, 10])
    assert (index.info.metric, rows.item(), round(distances.item() / 1000)) == ("geo", 0, 44)


@pytest.mark.parametrize("version", ["1.2", "1.4"])
def test_a_cloud_in_degrees(stopped, version):
    header = laspy.LasHeader(version=version, point_format=3 if version == "1.2" else 6)
    header.scales = [1e-7, 1e-7, 0.01]
    header.add_crs(pyproj.CRS("EPSG:4326"))
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = [10.8, 10], [60, 60.5], [900, 0]
    cloud.write("t.las")
    assert stopped(None, name="t.las").index.query([60, 10])[1].item() == 0


def test_one_stop_asks_everything(stopped):
    rows = table("X;Y;name\n", '{lon};{lat};"Tromsø" {n}\n') + ";;nowhere\n;;elsewhere\n"
    stop = stopped(rows.encode("cp1252"))
    assert stop.commands[0] == (
        "kdstore build 'my file.csv' -o t.h5 --encoding cp1252 --quote none --coords Y,X --metric geo --skip-bad-rows"
    )
    assert all(cause in stop.stderr for cause in (r"Troms\xf8", "quote", "degrees", "2 of the 6 rows"))
    assert stop.index.take([0], "name")["name"] == ['"Tromsø" 7001']


def test_bad_rows_are_counted_to_the_end(stopped, monkeypatch):
    monkeypatch.setattr("kdstore.tables.formats.text.CHUNK_BYTES", 200)
    stop = stopped("x,y\n" + ("1,2\n" * 99 + "3,\n") * 5, code=1)
    assert "line 101" in stop.stderr
    assert "5 of the 500 rows" in stop.stderr


@pytest.mark.parametrize("options", ["", "--skip-bad-rows"])
def test_a_column_of_codes_costs_no_row(stopped, options):
    stop = stopped("ticket,age,fare,class\nA/5,22.5,7.2,a\n1138,38,71.2,b\n3734,26,7.9,a\n3308,35,53.1,b\n", options)
    assert (stop.index.info.coords, len(stop.index)) == (("age", "fare"), 4)
    assert options or "--skip-bad-rows" not in stop.stderr


def test_swapped_columns_cost_no_row(stopped):
    stop = stopped("a,b\n139.7,35.7\n2.3,48.9\n12.5,41.9\n", "--coords a,b --metric geo", code=1)
    assert stop.commands == ["kdstore build 'my file.csv' -o t.h5 --coords b,a --metric geo"]


def test_a_serial_number_and_a_class_are_asked_at_once(stopped):
    rows = "".join(f"{1000025 + 9173 * n},{n % 7},{n % 5}.5,{2 + 2 * (n % 2)}\n" for n in range(30))
    info = stopped(rows).index.info
    assert (info.coords, info.label) == (("column2", "column3"), "column4")


@pytest.mark.parametrize(("unit", "factors"), [("hours", [15, 1]), ("radians", 180 / np.pi)])
def test_the_unit_of_angles(stopped, run, unit, factors):
    stop = stopped(stars(factors))
    assert stop.commands[0].endswith(f"--angle-unit {unit}")
    assert stop.index.info.angle_unit == unit
    assert (stop.index.query(STARS)[0] < 1e-9).all()
    Path("degrees.csv").write_text(stars(1))
    Path("one.csv").write_text("".join(stars(factors).splitlines(keepends=True)[:2]))
    for queries in ("'my file.csv'", f"'my file.csv' --angle-unit {unit}", "degrees.csv"):
        assert [row["row"] for row in run(f"query t.h5 {queries}").rows] == list(map(str, range(len(STARS))))
    assert f"\nkdstore query t.h5 one.csv --angle-unit {unit}\n" in run("query t.h5 one.csv", 2).stderr
    point = ",".join(map(str, STARS[7] / factors))
    assert run(f"query t.h5 --point={point} --angle-unit {unit}").rows[0]["row"] == "7"


def test_a_sorted_catalogue_is_judged_by_all_its_rows(run, stopped, monkeypatch):
    monkeypatch.setattr("kdstore.tables.formats.text.CHUNK_BYTES", 200)
    rows = [(step / 10, step * 37 % 160 - 80) for step in range(240)]
    assert stopped("ra,dec\n" + "".join(f"{ra},{dec}\n" for ra, dec in rows)).index.info.angle_unit == "hours"
    run("build - -o d.h5", input="ra,dec\n" + "".join(f"{15 * ra},{dec}\n" for ra, dec in rows))


def test_a_part_is_chosen_in_the_path(stopped):
    np.savez("t.npz", points=np.eye(3), other=np.eye(2))
    assert stopped(None, name="t.npz").commands == [
        f"kdstore build t.npz:{name} -o t.h5" for name in ("points", "other")
    ]


def test_a_pipe_is_asked_about_too(run):
    stop = run("build - -o t.h5", 2, input=table("x,y\n", "{lon},{lat}\n") + ",7\n")
    assert "\nkdstore build - -o t.h5 --coords y,x --metric geo --skip-bad-rows\n" in stop.stderr


def test_a_strange_name_stays_text_in_a_command(stopped):
    stop = stopped(table('"$(x), \x1b[2J","b,\n"\n', "{lon},{lat}\n"))
    assert "--coords 1,2" in stop.commands[0]
    assert "\x1b" not in stop.stderr


def test_python_is_told_keywords(tmp_path):
    (path := tmp_path / "t.json").write_text(json.dumps([{"x": lon, "y": lat} for lat, lon in [*PLACES, (1, None)]]))
    with pytest.raises(KdstoreError) as stop:
        kdstore.build(path)
    assert "coords='y,x', metric='geo', skip_bad_rows=True" in str(stop.value)
    assert " --" not in str(stop.value)
    assert kdstore.build(path, **stop.value.choices[0]).query([60, 10])[1].item() == 0


def test_degrees_with_few_decimals_are_questioned_if_they_span_the_globe(stopped):
    places = [(-33.9, 151.2), (21.3, -157.9), (59.9, 10.8), (1.4, 103.8)]
    assert stopped(table("", "a{n},{lat},{lon},{n}\n", places)).index.info.metric == "geo"


def test_skipping_is_not_offered_where_many_lines_do_not_fit_the_header(run):
    lines = [f"{n}.5 {n}.25 {'Bad Tölz' if n % 4 == 3 else 'Aach'}\n" for n in range(100)]
    Path("towns.txt").write_text("x y name\n" + "".join(lines))
    stop = run("build towns.txt -o t.h5", 1).stderr
    assert ("line 5 has 4 cells, not 3" in stop, "--skip-bad-rows" in stop) == (True, False)


def test_an_array_of_objects_is_found_at_any_depth(run):
    stations = [{"lat": lat, "lon": lon} for lat, lon in PLACES]
    Path("feed.json").write_text(json.dumps({"ttl": 60, "data": {"stations": stations}}))
    run("build feed.json -o t.h5")
    assert len(kdstore.open("t.h5")) == len(PLACES)
