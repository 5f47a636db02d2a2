"""Files whose rows have a geometry."""

import json
import shutil
import sys

import geopandas
import pytest
import shapely

import kdstore
from kdstore.errors import DataError, KdstoreError, UsageError
from reading import read

POINTS = [shapely.Point(10.8, 60), shapely.Point(10, 60.5), shapely.Point(12.25, 61.75)]
CELLS = {"name": ["Ås", "007", "Elm"], "riders": [1200, 87, 40511]}
LATITUDE_FIRST = [[point.y, point.x] for point in POINTS]


def layer(shapes=POINTS, crs="EPSG:4326"):
    return geopandas.GeoDataFrame(CELLS, geometry=shapes, crs=crs)


def write_zip(frame, path):
    (folder := path.with_name("folder")).mkdir()
    frame.to_file(folder / "t.shp")
    shutil.make_archive(path.with_suffix(""), "zip", folder)


WRITERS = {
    **dict.fromkeys(("t.geojson", "t.gpkg", "t.shp"), lambda frame, path: frame.to_file(path)),
    "t.parquet": lambda frame, path: frame.to_parquet(path),
    "native.parquet": lambda frame, path: frame.to_parquet(path, geometry_encoding="geoarrow"),
    "t.zip": write_zip,
}
UNDECLARED = {
    "t.geojsons": lambda frame, path: frame.to_file(path, driver="GeoJSONSeq"),
    "wkt.csv": lambda frame, path: frame.to_wkt().to_csv(path, index=False),
    "wkb.csv": lambda frame, path: frame.to_wkb(hex=True).to_csv(path, index=False),
    "wkb.parquet": lambda frame, path: frame.to_wkb().to_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS | UNDECLARED)
def test_longitude_and_latitude(tmp_path, name):
    (WRITERS | UNDECLARED)[name](layer(), tmp_path / name)
    table = read(tmp_path / name)
    assert (table.source.metric, table.points, table.cells) == ("geo", LATITUDE_FIRST, CELLS)


@pytest.mark.parametrize("name", WRITERS)
def test_a_projected_system_is_plain_whatever_its_values(tmp_path, name):
    WRITERS[name](layer(crs="EPSG:25832"), tmp_path / name)
    table = read(tmp_path / name)
    assert (table.source.metric, table.points) == ("minkowski", [[point.x, point.y] for point in POINTS])


def test_a_frame_with_heights():
    shapes = [shapely.Point(point.x, point.y, 5) for point in POINTS]
    assert (read(layer(shapes)).points, read(layer(shapes)).cells["height"]) == (LATITUDE_FIRST, [5, 5, 5])
    assert read(layer(shapes, "EPSG:25832")).points[0] == [10.8, 60, 5]


@pytest.mark.parametrize("name", ["t.geojson", "t.gpkg", "t.parquet", "wkt.csv"])
def test_other_shapes_are_bad_rows(tmp_path, name):
    (WRITERS | UNDECLARED)[name](layer([POINTS[0], shapely.box(0, 0, 1, 1), None]), tmp_path / name)
    with pytest.raises(DataError, match="is a Polygon, not a point"):
        read(tmp_path / name)
    assert read(tmp_path / name, skip_bad_rows=True).rows == [0]


def test_a_layer_of_polygons_is_refused(tmp_path):
    layer([shapely.box(0, 0, 1, 1)] * 3).to_file(tmp_path / "t.gpkg")
    with pytest.raises(DataError, match="Polygon, not a point"):
        read(tmp_path / "t.gpkg")


def test_layers(tmp_path):
    layer([shapely.box(0, 0, 1, 1)] * 3).to_file(path := tmp_path / "t.gpkg", layer="areas")
    layer().to_file(path, layer="stops")
    assert read(path).source.part == "layer 'stops'"
    layer(POINTS[::-1]).to_file(path, layer="more")
    with pytest.raises(UsageError, match="more than one layer"):
        read(path)
    assert read(f"{path}:more").points == LATITUDE_FIRST[::-1]


def test_files_in_different_systems_do_not_mix(tmp_path):
    layer(crs="EPSG:25832").to_file(tmp_path / "a.gpkg")
    layer(crs="EPSG:25833").to_file(tmp_path / "b.gpkg")
    with pytest.raises(DataError, match="zone 33N"):
        read([tmp_path / "a.gpkg", tmp_path / "b.gpkg"])


def test_a_shapefile_that_names_no_encoding(tmp_path):
    layer().to_file(path := tmp_path / "t.shp", encoding="cp1252")
    path.with_suffix(".cpg").unlink()
    assert read(path, encoding="cp1252").cells == CELLS


def test_a_position_in_a_nested_object(saved):
    rows = [{"riders": 5, "at": {"lng": lon, "lat": lat}} for lat, lon in LATITUDE_FIRST]
    assert read(saved(json.dumps(rows), "t.json")).points == LATITUDE_FIRST


def test_a_layer_of_queries_must_suit_the_index(tmp_path):
    from kdstore.tables.queries import read_queries

    layer(crs="EPSG:25832").to_file(path := tmp_path / "t.gpkg")
    with pytest.raises(UsageError, match="does not hold the angles"):
        next(read_queries(path, kdstore.build(layer()).info))


@pytest.mark.parametrize(("name", "module"), [("t.gpkg", "pyogrio"), ("t.geojson", "shapely"), ("wkt.csv", "shapely")])
def test_the_extra_is_named(tmp_path, monkeypatch, name, module):
    (WRITERS | UNDECLARED)[name](layer(), tmp_path / name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(KdstoreError, match="'geo' extra"):
        read(tmp_path / name)
