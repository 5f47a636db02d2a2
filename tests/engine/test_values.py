"""Values that carry names, units or another precision mean what the caller meant."""

import astropy.units as u
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray

import brute
import kdstore
from kdstore.errors import DamagedIndexError, DataError, UsageError
from kdstore.learn.evaluate import evaluate

TOWNS = pd.DataFrame({"name": ["Paris", "off Somalia"], "lon": [2.35, 48.86], "lat": [48.86, 2.35]})
NUMBERS = TOWNS[["lon", "lat"]]


@pytest.mark.parametrize(
    "paris",
    [
        TOWNS.iloc[0],
        NUMBERS.iloc[0],
        {"Longitude": 2.35, "Latitude": 48.86},
        NUMBERS.to_records(index=False)[:1],
        xarray.DataArray([2.35, 48.86], {"axis": ["lon", "lat"]}),
        xarray.DataArray([[2.35], [48.86]], {"axis": ["lon", "lat"], "town": ["Paris"]}),
        NUMBERS[:1].to_xarray(),
        np.radians([48.86, 2.35]) * u.rad,
        {"lon": [2.35 * 60] * u.arcmin, "lat": [48.86] * u.deg},
    ],
    ids=lambda paris: type(paris).__name__,
)
@pytest.mark.parametrize("source", [TOWNS, NUMBERS[["lat", "lon"]].to_numpy()], ids=["named", "unnamed"])
def test_queries_are_matched_by_name_and_converted(source, paris):
    distances, rows = kdstore.build(source, metric="geo").query(paris)
    assert (rows.item(), distances.item()) == (0, pytest.approx(0, abs=1e-6))


def test_radii_and_points_with_units():
    sky = kdstore.build(np.radians([[10, 20], [10, 20.001]]) * u.rad, metric="sky")
    assert [sky.count([10, 20], size * u.arcsec).item() for size in (2, 4)] == [1, 2]
    assert sky.query([10, 20], 2, max_distance=2 * u.arcsec)[1].tolist() == [[0, 2]]
    assert kdstore.build(TOWNS).count([48.86, 2.36], 1 * u.km).item() == 1
    with pytest.raises(DataError, match="'km'"):
        kdstore.build(np.eye(2)).count([0, 0], 1 * u.km)
    with pytest.raises(DataError, match="'m'"):
        sky.count([10, 20], 1 * u.m)


def test_labels_takes_no_name():
    with pytest.raises(UsageError, match="label='name'"):
        kdstore.build(TOWNS, labels="name")


def test_the_two_zeros_are_one_class(tmp_path):
    (path := tmp_path / "t.csv").write_text("a,label\n0,0.0\n1,-0.0\n2,1.0\n")
    for index in (kdstore.build([0, 1, 2], labels=[0.0, -0.0, 1.0]), kdstore.build(path)):
        assert (index.classes.tolist(), index.classify([2], 3).probability.item()) == ([0, 1], 2 / 3)


@pytest.mark.parametrize("scale", ["standard", "minmax"])
def test_rounding_is_not_scaled_up_but_a_tiny_column_is(scale):
    index = kdstore.build([[0.3, 1e-200], [0.1 + 0.2, 3e-200]], scale=scale)
    assert index.space.width == (1, pytest.approx(1e-200 if scale == "standard" else 2e-200, abs=0))


@pytest.mark.parametrize("shards", [None, 3])
@pytest.mark.parametrize("dimensions", [3, 24])
def test_only_data_that_is_all_tiny_is_refused(tmp_path, shards, dimensions):
    random = np.random.default_rng(0)
    points = np.exp(-random.choice([0, 1, 370, 460, 740], (900, dimensions)) * random.random((900, dimensions)))
    index = kdstore.build(points, tmp_path / "some", shards=shards)
    for k in (1, 7, 40):
        brute.assert_same(index.query(points[:140], k), brute.nearest(points, points[:140], k))
    np.testing.assert_array_equal(index.count(points, 1e-160), np.diff(brute.within(points, points, 1e-160)[0]))
    with pytest.raises(DataError, match="every coordinate is under"):
        kdstore.build(points * 1e-200, tmp_path / "all", shards=shards)


def test_float32_cells_are_found_by_their_digits():
    values = np.array([0.1, 0.3, 0.7], "f4")
    for index in (
        kdstore.build(pa.table({"x": values, "y": values, "mag": values})),
        kdstore.build(values, columns={"mag": values}),
    ):
        assert index.take([1], "mag")["mag"].tolist() == [0.3]
        for column in ("mag", index.info.coords[0]):
            tests = [0.3, np.float32(0.3), "0.3", kdstore.between(0.1, 0.3), kdstore.between(0.7, None)]
            counts = [index.count([0] * index.dimensions, 9, where={column: test}).item() for test in tests]
            assert counts == [1, 1, 1, 2, 1]


def test_true_and_false_match_in_any_case(tmp_path):
    (path := tmp_path / "t.csv").write_text("x,y,open\n0,0,true\n1,0,FALSE\n2,0,True\n")
    index = kdstore.build(path)
    found = [index.box([0, 0], [9, 9], where={"open": value}).tolist() for value in (True, np.False_, "TRUE")]
    assert found == [[0, 2], [1], [0, 2]]


def test_a_filter_that_can_be_read_once_holds_for_every_batch(monkeypatch):
    monkeypatch.setattr("kdstore.learn.folds.BATCH_NEIGHBOURS", 10)
    index = kdstore.build(np.arange(40), labels=np.arange(40) // 20, columns={"half": np.arange(40) // 20})
    assert evaluate(index, k=1, where=zip(["half"], [0], strict=True)).correct == 20


@pytest.mark.parametrize("where", [{"n": 10**400}, {"n": "9" * 400}, {"text": "\ud800"}])
def test_an_impossible_filter_is_a_usage_error(where):
    with pytest.raises(UsageError):
        kdstore.build([0], columns={"n": [0.5], "text": ["?"]}).query([0], where=where)


def test_a_deeply_nested_manifest_is_damage(tmp_path):
    (tmp_path / "manifest.json").write_text('["kdstore-shards", ' + "[" * 100_000)
    with pytest.raises(DamagedIndexError):
        kdstore.open(tmp_path)
