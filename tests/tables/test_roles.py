import pickle

import pytest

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
        ("a,b,label\n1,2,p\n", {"label": "none"}, ("a", "b"), "minkowski", None),
    ],
)
def test_roles(saved, text, options, coords, metric, label):
    source = read(saved(text), **options).source
    assert (source.coords, source.metric, source.label) == (coords, metric, label)
    assert {*coords, label, *source.columns} - {None} == set(source.layout)
    assert pickle.loads(pickle.dumps((source.roles, source.options))) == (source.roles, source.options)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b,c\n" + "1.5,2.5,0\n3.5,4.5,1\n" * 2, {}, "--label 3.*--label none"),
        ("x,y,carat,label\n1,2,3,p\n", {}, "'carat'.*--coords x,y"),
        ("lat,lon,depth,label\n1,2,3,p\n", {}, "'depth'.*--coords lat,lon"),
        ("x,y,lat,lon\n1,2,3,4\n", {}, "--coords x,y or --coords lat,lon"),
        ("from_lat,from_lon,to_lat,to_lon\n1,2,3,4\n", {}, "--coords"),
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
        with pytest.raises(UsageError, match="--label"):
            read(data / name)
