import pickle

import numpy as np
import pandas as pd
import pytest

import kdstore
from kdstore.errors import UsageError
from reading import read


@pytest.mark.parametrize(
    ("text", "options", "coords", "metric", "label"),
    [
        ("Y , x,speed\n1,2,3.5\n4,5,6.5\n", {}, ("x", "Y"), "minkowski", None),
        ("id,a,b,kind\n7,1,2,p\n9,3,4,q\n", {}, ("a", "b"), "minkowski", "kind"),
        ("userId,a,b, Class\n7,1,2,0\n9,3,4,1\n", {}, ("a", "b"), "minkowski", "Class"),
        (",a,b\n0,1,2\n1,3,4\n", {}, ("a", "b"), "minkowski", None),
        ("1,0.5,2\n2,1.5,4\n3,2.5,9\n", {}, ("column2", "column3"), "minkowski", None),
        ("area,a,b,town\n01067,1,2,p\n80331,3,4,q\n", {}, ("a", "b"), "minkowski", None),
        ("x1,x2,y\n1,2,0\n3,4,1\n", {}, ("x1", "x2"), "minkowski", "y"),
        ("lon,lat\n139.7,35.7\n", {}, ("lat", "lon"), "geo", None),
        ("decimalLatitude,Longitude (deg)\n1,2\n", {}, ("decimalLatitude", "Longitude (deg)"), "geo", None),
        ("lon,lat,n\n1,2,3\n", {"coords": "lon,lat"}, ("lat", "lon"), "geo", None),
        ("lon,lat\n1,2\n", {"metric": "minkowski"}, ("lat", "lon"), "minkowski", None),
        ("DEJ2000,RAJ2000,ra_err\n1,200,0.1\n", {}, ("RAJ2000", "DEJ2000"), "sky", None),
        ("a,b,c,d\n1,2,3,4\n", {"coords": "1-2,C", "label": "last"}, ("a", "b", "c"), "minkowski", "d"),
        ("a,b,c\n1,2,3\n", {"coords": "3-2"}, ("c", "b"), "minkowski", None),
        ("n,decimallatitude,decimallongitude\np,60,10.8\n", {}, ("decimallatitude", "decimallongitude"), "geo", "n"),
        ("town,lat,lon,population\np,60,10,900\n", {}, ("lat", "lon"), "geo", "town"),
        (
            "stop_id,stop_code,stop_name,stop_lat,stop_lon\n1,21,p,36,-119\n",
            {},
            ("stop_lat", "stop_lon"),
            "geo",
            "stop_name",
        ),
        ("rownames,a,b\n" + "".join(f"{n},0.{n},0.5\n" for n in range(1, 30)), {}, ("a", "b"), "minkowski", None),
        ("x,y\n0.12345,-1.54321\n2.34567,0.98765\n", {}, ("x", "y"), "minkowski", None),
        ("x,y\n10.80012,60.00031\n", {"metric": "minkowski"}, ("x", "y"), "minkowski", None),
        ("x,y,lat,lon\n1,2,,\n", {}, ("x", "y"), "minkowski", None),
        ("a,b,label\n1,2,p\n", {"label": "none"}, ("a", "b"), "minkowski", None),
    ],
)
def test_roles(saved, text, options, coords, metric, label):
    source = read(saved(text), **options).source
    assert (source.coords, source.metric, source.label) == (coords, metric, label)
    assert {*coords, label, *source.columns} - {None} == set(source.layout)
    assert pickle.loads(pickle.dumps(source.plan)) == source.plan


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b,c\n" + "1.5,2.5,0\n3.5,4.5,1\n" * 2, {}, "(?s)label='c'.*label='none'"),
        ("x,y,carat,label\n1,2,3,p\n", {}, "(?s)'carat'.*coords='x,y'"),
        ("lat,lon,depth,label\n1,2,3,p\n", {}, "(?s)'depth'.*coords='lat,lon'"),
        ("x,y,lat,lon\n1,2,3,4\n", {}, "(?s)coords='lat,lon'.*coords='x,y'"),
        ("from_lat,from_lon,to_lat,to_lon\n1,2,3,4\n", {}, "(?s)coords='from_lat,from_lon'.*coords='to_lat,to_lon'"),
        ("x,y\n1,2\n", {"metric": "geo"}, "longitude"),
        ("a,b\n1,2\n", {"coords": "a,c"}, "no column 'c'.*'a', 'b'"),
        ("a,b\n1,2\n", {"coords": "a,b", "label": "b"}, "both"),
    ],
)
def test_a_risky_guess_stops(saved, text, options, message):
    with pytest.raises(UsageError, match=message):
        read(saved(text), **options)


def test_keep(saved):
    path = saved("x,y,a,b\n1,2,p,q\n")
    assert [read(path, keep=keep).source.columns for keep in ("all", "none", "B")] == [("a", "b"), (), ("b",)]


@pytest.mark.parametrize(
    ("name", "label", "rows", "dimensions"),
    [
        ("iris.data", None, 150, 4),
        ("wine.data", 1, 178, 13),
        ("optdigits.tra", "last", 3823, 64),
        ("optdigits.tes", "last", 1797, 64),
        ("letter-recognition.data", None, 20_000, 16),
        ("winequality-red.csv", "quality", 1599, 11),
        ("seeds_dataset.txt", "last", 210, 7),
        ("Skin_NonSkin.txt", "last", 245_057, 3),
        ("cities.csv", None, 144_563, 2),
        ("st_barth.laz", None, 249_120, 3),
        ("lone-star.laz", None, 518_862, 3),
    ],
)
def test_real_files(data, name, label, rows, dimensions):
    table = read(data / name, label=label, keep="none")
    assert (len(table.points), len(table.points[0])) == (rows, dimensions)
    if label:
        with pytest.raises(UsageError, match="label="):
            read(data / name)


def test_a_measurement_in_whole_numbers_is_no_class():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal([44, 17, 200], [5, 2, 14], (342, 3)).round(1), columns=["a", "b", "c"])
    assert kdstore.build(frame.assign(mass=2700 + 25 * (np.arange(342) % 94))).dimensions == 4


@pytest.mark.parametrize("options", [{"scale": "standard"}, {"p": 1}, {"period": 360}])
def test_an_option_of_plain_coordinates_settles_the_metric(saved, options):
    assert kdstore.build(saved("x,y\n10.80012,60.00031\n10.00047,60.50018\n"), **options).info.metric == "minkowski"


def test_an_array_is_never_questioned(tmp_path):
    np.save(tmp_path / "t.npy", np.random.default_rng(0).random((50, 2)) + np.array([60, 10]))
    assert read(tmp_path / "t.npy").source.metric == "minkowski"
    np.save(tmp_path / "t.npy", np.random.default_rng(0).random((50, 2)))
    assert read(tmp_path / "t.npy", metric="sky").source.angle_unit is None
