import gzip
import json
import subprocess
import sys
import uuid
import warnings
import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import plyfile
import polars as pl
import pyarrow as pa
import pypcd4
import pytest

import kdstore
from kdstore.errors import DataError, KdstoreError, StorageError, UsageError
from reading import read

COLUMNS = {"x": [1.5, -3.0], "y": [2.0, 4.25], "label": ["007", "NA"], "id": [None, 7], "day": ["2024-01-02", None]}
FRAME = pd.DataFrame(COLUMNS).astype({"id": "Int64"})
POINTS = [[1.5, 2], [-3, 4.25]]
MATRIX = np.random.default_rng(0).random((1000, 3))


def write_sheet(path):
    book = openpyxl.Workbook()
    for row in (["Survey"], [], [None, *COLUMNS], *([None, *row] for row in zip(*COLUMNS.values(), strict=True))):
        book.active.append(row)
    book.create_sheet("notes", 0).append(["About this survey"])
    book.create_sheet("more").append([8, 9])
    book.save(path)


WRITERS = {
    "t.parquet": FRAME.to_parquet,
    "t.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "t.json": lambda path: FRAME.to_json(path, orient="records", indent=1),
    "t.xlsx": write_sheet,
}


@pytest.mark.parametrize("name", WRITERS)
def test_typed_files_by_name_and_by_content(tmp_path, saved, name):
    WRITERS[name](path := tmp_path / name)
    for table in (read(path), read(saved(gzip.compress(path.read_bytes()), "download"))):
        assert (table.points, table.cells) == (POINTS, {key: COLUMNS[key] for key in ("label", "id", "day")})


@pytest.mark.parametrize("frame", [FRAME, FRAME.astype({"label": "category"}), pa.table(COLUMNS)])
def test_tables_in_memory(frame):
    table = read(frame)
    assert (table.points, table.cells["label"], table.cells["id"]) == (POINTS, ["007", "NA"], [None, 7])


def test_build_tells_tables_from_arrays():
    assert [len(kdstore.build(data)) for data in (FRAME, [FRAME, FRAME], FRAME["x"])] == [2, 4, 2]


def test_a_frames_index_is_no_coordinate():
    assert read(pd.DataFrame(MATRIX).iloc[[5, 1, 7]]).points == MATRIX[[5, 1, 7]].tolist()


def test_vectors_and_nested_values():
    vectors = pa.array(POINTS, pa.list_(pa.float32()))
    table = read(pa.table({"v": vectors, "tags": [["a"], []], "id": pa.array([2**63, 1], pa.uint64())}), label="none")
    assert (table.source.coords, table.source.dtype, table.points) == (("v_1", "v_2"), "float32", POINTS)
    assert table.cells == {"tags": ['["a"]', "[]"], "id": [str(2**63), "1"]}


def test_a_named_sheet(tmp_path):
    write_sheet(tmp_path / "t.xlsx")
    assert read(f"{tmp_path}/t.xlsx:more").points == [[8, 9]]


def test_a_sheets_bad_cell_is_placed(tmp_path):
    book = openpyxl.Workbook()
    for place, cell in {"B3": "x", "C3": "y", "B4": 1, "C4": 2, "B6": 3, "C6": "?"}.items():
        book.active[place] = cell
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(DataError, match=r"line 6, .*'y'"):
        read(tmp_path / "t.xlsx")


def test_json_lines_with_bad_rows(saved):
    rows = [{"x": 1, "y": 2, "id": 10**20}, {"x": "?", "y": 2}, {"y": 4, "x": 3.5, "id": 1}]
    path = saved("\n\n".join(map(json.dumps, rows)) + "\n{oops\n", "t.jsonl")
    with pytest.raises(DataError, match=r"line 3, column 1 \('x'\)"):
        read(path)
    table = read(path, skip_bad_rows=True)
    assert (table.points, table.rows, table.cells) == ([[1, 2], [3.5, 4]], [0, 2], {"id": [str(10**20), "1"]})


@pytest.mark.parametrize("array", [MATRIX, np.asfortranarray(MATRIX), MATRIX.astype(">f4"), (MATRIX * 9).astype("u1")])
def test_arrays(tmp_path, monkeypatch, array):
    monkeypatch.setattr("kdstore.tables.table.CHUNK_BYTES", 1000)
    np.save(tmp_path / "t.npy", array)
    np.savez_compressed(tmp_path / "t.npz", points=array, other=[1])
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file.create_dataset("scan/points", data=array, chunks=(64, 3), compression="gzip")
    for name in ("t.npy", "t.npz:points", "t.h5:/scan/points", "t.h5"):
        table = read(f"{tmp_path}/{name}")
        assert table.points == array.tolist()
        assert table.source.dtype == ("float32" if array.itemsize == 4 else "float64")
    with pytest.raises(UsageError, match="'points', 'other'"):
        read(tmp_path / "t.npz")


def test_an_array_needs_no_arrow(tmp_path):
    np.save(tmp_path / "t.npy", MATRIX)
    code = "import sys, kdstore.tables.source as s; list(s.open_source(sys.argv[1]).batches()); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path / "t.npy"], text=True).split()
    assert not {"pyarrow", "pandas"} & set(modules)


@pytest.mark.parametrize("text", [True, False])
def test_ply(tmp_path, text):
    vertices = np.array([(1.5, 2, 3, 200), (4, 5, 6, 200)], [("x", "f4"), ("y", "f4"), ("z", "f4"), ("red", "u1")])
    plyfile.PlyData([plyfile.PlyElement.describe(vertices, "vertex")], text=text).write(tmp_path / "t.ply")
    table = read(tmp_path / "t.ply")
    assert (table.points, table.cells) == ([[1.5, 2, 3], [4, 5, 6]], {"red": [200, 200]})


def test_a_missing_extra_is_named(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "laspy", None)
    with pytest.raises(KdstoreError, match="'cloud' extra"):
        read(saved(b"LASF", "t.laz"))


def test_several_files_make_one_table(tmp_path, saved):
    pd.DataFrame({"Y": [4.0], "n": [2.5], "X": [3.0]}).to_parquet(tmp_path / "b.parquet")
    table = read([saved("x,y,n\n", "empty.csv"), saved("x,y,n\n1,2,7\n"), tmp_path / "b.parquet"])
    assert (table.points, table.cells) == ([[1, 2], [3, 4]], {"n": [7.0, 2.5]})
    with pytest.raises(DataError, match=r"other\.csv has the columns 'x', 'z'"):
        read([saved("x,y\n1,2\n"), saved("x,z\n1,2\n", "other.csv")])


def test_a_later_float64_file_is_not_rounded(tmp_path):
    np.save(tmp_path / "a.npy", MATRIX.astype("f4"))
    np.save(tmp_path / "b.npy", MATRIX)
    table = read([tmp_path / "a.npy", tmp_path / "b.npy"])
    assert (table.source.dtype, table.points[1000:]) == ("float64", MATRIX.tolist())


def test_damaged_and_missing_files(tmp_path, saved):
    np.save(tmp_path / "t.npy", MATRIX)
    FRAME.to_parquet(tmp_path / "t.parquet")
    write_sheet(tmp_path / "t.xlsx")
    saved(gzip.compress(b"1,2\n" * 1000), "t.gz")
    for name in ("t.npy", "t.parquet", "t.xlsx", "t.gz"):
        with pytest.raises(KdstoreError, match=name):
            read(saved((tmp_path / name).read_bytes()[:-20], name))
    with pytest.raises(StorageError, match="No such file"):
        read(tmp_path / "absent.csv")


@pytest.mark.parametrize("index", [[70, 5], pd.RangeIndex(10, 30, 10)], ids=["values", "range"])
@pytest.mark.parametrize("through_parquet", [False, True])
def test_a_named_index_is_stored(tmp_path, index, through_parquet):
    frame = pd.DataFrame(POINTS, index, ["a", "b"]).rename_axis("station")
    frame.to_parquet(tmp_path / "t.parquet")
    table = read(tmp_path / "t.parquet" if through_parquet else frame)
    assert (table.points, table.cells) == (POINTS, {"station": list(index)})


@pytest.mark.parametrize("options", [{}, {"coords": "embedding"}])
def test_a_list_alone_is_the_position(options):
    frame = pd.DataFrame({"year": [2001, 2020], "tokens": [7.5, 9], "embedding": POINTS, "class": [1, 2]})
    index = kdstore.build(frame, **options)
    assert (index.info.coords, list(index.info.columns)) == (("embedding_1", "embedding_2"), ["year", "tokens"])
    assert index.query(frame[::-1])[1].tolist() == [[1], [0]]


def test_a_short_list_is_a_bad_row_only_where_it_is_used():
    frame = pd.DataFrame({"x": range(20), "y": 0, "v": [[0.5, 1.5]] * 19 + [[0.5]]})
    assert len(kdstore.build(frame, keep="none")) == 20
    for options in ({}, {"coords": "v"}):
        with pytest.raises(DataError, match="row 19, column 'v': the list has 1 numbers"):
            kdstore.build(frame, **options)


@pytest.mark.parametrize("keep", ["all", "none"])
def test_ragged_and_mixed_columns_stop_nothing(keep):
    frame = pd.DataFrame({"x": [1.5, -3], "y": [2, 4.25], "ragged": [[1.5], [1.5, 2.5]], "mixed": [7, "a"]})
    cells = {"ragged": ["[1.5]", "[1.5, 2.5]"], "mixed": ["7", "a"]}
    assert read(frame, keep=keep).cells == (cells if keep == "all" else {})


def test_every_kind_of_frame():
    records = np.array([(1.5, 2, b"p"), (-3, 4.25, b"q")], [("x", ">f8"), ("y", ">f4"), ("n", "S1")])
    columns = {"x": records["x"], "y": records["y"], "n": ["p", "q"]}
    native = pl.DataFrame({"x": [1.5, -3], "y": [2.0, 4.25], "n": ["p", "q"]})
    categorical = (native.cast({"n": kind}) for kind in (pl.Categorical, pl.Enum(["q", "p"])))
    for frame in (records, records.view(np.recarray), columns, pd.DataFrame(columns), *categorical):
        index = kdstore.build(frame)
        assert index.classify(POINTS, 1).labels.tolist() == ["p", "q"]
    for labels in (np.array([7, 8], ">i4"), pl.Series(["7", "8"], dtype=pl.Categorical)):
        assert list(map(int, kdstore.build(POINTS, labels=labels).classify(POINTS, 1).labels)) == [7, 8]


def test_bytes_have_one_form_and_uuids_theirs(monkeypatch):
    monkeypatch.setattr("kdstore.tables.table.CHUNK_BYTES", 1)
    keys = [uuid.UUID(int=1), uuid.UUID(int=2**127)]
    columns = {"x": [1, 2], "y": [3, 4], "raw": [b"ab", b"\xff"], "u": pa.array([key.bytes for key in keys], pa.uuid())}
    assert read(pa.table(columns)).cells == {"raw": ["6162", "ff"], "u": list(map(str, keys))}


def test_field_names_beyond_latin(tmp_path):
    with warnings.catch_warnings(action="ignore"):
        np.save(tmp_path / "t.npy", np.array([(1.5, 2.5)], [("высота", "f8"), ("é", "f8")]))
    assert read(tmp_path / "t.npy").source.coords == ("высота", "é")


@pytest.mark.parametrize("name", ["t.jsonl", "t.json"])
def test_json_cells_stay_as_typed(saved, name):
    def write(rows):
        return saved(json.dumps(rows) if name == "t.json" else "\n".join(map(json.dumps, rows)), name)

    nested = [{"id": 9007199254740993, "w": 1}, {"id": 0.5}]
    rows = [{"x": 1.5, "y": 2, "more": more, "ids": [more["id"], 0.5]} for more in nested]
    cells = read(write(rows), label="none").cells
    assert (cells["more"], cells["ids"][0]) == (list(map(json.dumps, nested)), "[9007199254740993, 0.5]")
    for others in (rows, []):
        with pytest.raises(DataError, match=r"column 1 \('x'\)"):
            read(write([*others, {"x": True, "y": 2}]))


def test_a_hidden_sheet_is_passed_over(tmp_path):
    book = openpyxl.Workbook()
    book.active.append([8, 9])
    book.active.sheet_state = "hidden"
    book.create_sheet("shown").append([1, 2])
    book.active = 1
    book.save(tmp_path / "t.xlsx")
    table = read(tmp_path / "t.xlsx")
    assert (table.points, table.source.part) == ([[1, 2]], "sheet 'shown'")


def test_hdf5_that_leads_to_another_file_is_refused(tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["points"] = MATRIX
    layout = h5py.VirtualLayout(MATRIX.shape, "f8")
    layout[:] = h5py.VirtualSource(tmp_path / "other.h5", "points", MATRIX.shape)
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file["points"], file["soft"], file["sly"] = MATRIX[:2], h5py.SoftLink("/points"), h5py.SoftLink("/far/points")
        file["far"], file["linked"] = h5py.ExternalLink("other.h5", "/"), h5py.ExternalLink("other.h5", "/points")
        file.create_virtual_dataset("virtual", layout)
    assert read(f"{tmp_path}/t.h5:soft").points == MATRIX[:2].tolist()
    for part in ("virtual", "linked", "far/points", "sly"):
        with pytest.raises(DataError, match="name th"):
            read(f"{tmp_path}/t.h5:{part}")


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_pcd(tmp_path, encoding):
    values = np.tile([[10.5, 60.25, 3, 200], [4, 5, 6, 7]], (20, 1))
    pypcd4.PointCloud.from_xyzi_points(values).save(tmp_path / "t.pcd", pypcd4.Encoding(encoding))
    table = read(tmp_path / "t.pcd")
    assert (table.points, table.cells) == (values[:, :3].tolist(), {"intensity": values[:, 3].tolist()})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.pts", "1\n1.5 2 3 -900 10 20 30\n1\n4 5 3 900 10 20 30\n"),
        ("t.xyz", "1.5 2 3\n4 5 3\n"),
        ("t.xyz", "//X,Y,Z,R\n1.5,2,3,255\n4,5,3,0\n"),
        (
            "t.ply",
            "ply\nformat ascii 1.0\nelement vertex 2\nproperty float x\nproperty float y\nproperty float z\n"
            "element grid 1\nproperty list uchar int items\nend_header\n1.5 2 3\n4 5 3\n0\n",
        ),
    ],
)
def test_clouds_as_text(saved, recwarn, name, text):
    assert read(saved(text, name)).points == [[1.5, 2, 3], [4, 5, 3]]
    assert not recwarn.list


def test_arff(saved):
    attributes = "@attribute 'a b' real\n@attribute c numeric\n@attribute flag {0,1}\n@attribute kind {1,2}\n"
    table = read(saved(f"% about\n@relation r\n{attributes}@data\n1.5,2,0,1\n% more, and more\n-3,4.25,1,2\n%\n", "t"))
    assert (table.source.coords, table.points, table.source.label) == (("a b", "c"), POINTS, "kind")


@pytest.mark.parametrize(
    ("content", "name", "what"),
    [
        ("v 0.5 0.5 0.5\nv 1.5 0.5 0.5\nv 0.5 1.5 0.5\nf 1 2 3\n", "download", "a mesh"),
        ("v 0.5 0.5 0.5\n", "t.obj", "a mesh"),
        ('<?xml version="1.0"?>\n<gpx>1,2</gpx>', "t.txt", "XML"),
        (b"ARROW1\0\0\xff\xff", "t", "Arrow"),
        (bytes(range(256)) + bytes(50), "t.bin", "a binary file"),
        ("[[1, 2], [3, 4]]", "t.json", "not one array of objects"),
    ],
)
def test_a_format_that_is_not_read_is_named(saved, content, name, what):
    with pytest.raises(DataError, match=f"a format that kdstore does not read.*{what}"):
        read(saved(content, name))


def test_an_archive_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", "1,2\n")
    with pytest.raises(DataError, match="a ZIP archive"):
        read(tmp_path / "t.zip")
