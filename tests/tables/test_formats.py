import gzip
import json
import subprocess
import sys

import h5py
import numpy as np
import openpyxl
import pandas as pd
import plyfile
import pyarrow as pa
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
