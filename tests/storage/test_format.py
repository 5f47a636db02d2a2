"""The format page is enough to write a reader, and every release opens the files of all earlier ones."""

import json

import numpy as np
import pytest
import xxhash

import kdstore
from archiving import ARCHIVE, QUERIES, answers, vectors
from kdstore.storage.layout import FORMAT_VERSION
from reader import Reader

ARCHIVED = [
    pytest.param(folder / name, expected, id=f"{folder.name}/{name}")
    for folder in (ARCHIVE / f"format-{version}" for version in range(1, FORMAT_VERSION + 1))
    for name, expected in json.loads((folder / "answers.json").read_text()).items()
]


@pytest.mark.parametrize(("path", "expected"), ARCHIVED)
def test_an_archived_index_gives_its_answers(path, expected):
    kdstore.verify(path)
    assert answers(kdstore.open(path)) == expected


@pytest.mark.parametrize(("path", "expected"), [case for case in ARCHIVED if case.id.endswith(".h5")])
def test_the_independent_reader_agrees_with_the_archive(path, expected):
    reader = Reader(path)
    for query, rows, distances in zip(QUERIES, expected["rows"], expected["distances"], strict=True):
        found = reader.nearest(query, 4)
        assert [reader.row(record) for _, record in found] == rows
        assert [distance for distance, _ in found] == pytest.approx(distances, rel=1e-8)
    for record in range(reader.meta["points"]):
        cells = reader.cells(record)
        assert cells == {name: expected["columns"][name][reader.row(record)] for name in cells}
        assert len(cells) == len(expected["columns"]) - 2
        if "key" in expected:
            assert reader.record_of(cells[expected["key"]]) == record
    assert reader.origin().get("built_at") == expected.get("built_at")


def test_an_archived_sketch_is_as_the_page_says():
    path, points = ARCHIVE / "format-2/vectors.h5", vectors()
    kdstore.verify(path)
    index, reader = kdstore.open(path), Reader(path)
    for query in points[:4] + 9:
        assert index.query(query, 2)[1][0].tolist() == [record for _, record in reader.nearest(query, 2)]
    np.testing.assert_array_equal(np.column_stack(list(index.take(range(40), index.info.coords).values())), points)

    restored = reader.points[:40] * reader.file["lengths"][:][reader.records, None]
    np.testing.assert_array_equal(restored.astype("f4"), points[reader.records])
    offsets = reader.points - reader.file["sketch/centre"][:]
    lengths, codes = reader.file["sketch/lengths"][:].reshape(-1, 1), reader.file["sketch/codes"][:]
    np.testing.assert_allclose(lengths[:, 0], np.linalg.norm(offsets, axis=1))
    expected = np.pad(np.rint(offsets * (32000 / lengths)), ((0, 0), (0, 1)))
    np.testing.assert_array_equal(codes.transpose(0, 2, 1, 3).reshape(len(offsets), -1), expected)


@pytest.mark.parametrize("memory", ["1GB", "10kB"])
def test_a_new_file_is_as_the_page_says(tmp_path, memory):
    points = np.random.default_rng(0).integers(0, 30, (5000, 3))
    index = kdstore.build(points, tmp_path / "x.h5", leaf_size=7, memory=memory)
    reader = Reader(tmp_path / "x.h5")
    for query in points[:10] + 0.5:
        distances, rows = index.query(query, 12)
        assert reader.nearest(query, 12) == list(zip(distances[0], rows[0], strict=True))

    assert xxhash.xxh3_128_hexdigest(reader.file["metadata"][:]) == reader.file["version"][:].tobytes().decode()
    for name, checksum in reader.meta["checksums"].items():
        assert xxhash.xxh3_128_hexdigest(reader.file[name][:]) == checksum
        assert reader.file[name].id.get_offset() % 64 == 0
    np.testing.assert_array_equal(reader.file["locator"][:][reader.records], np.arange(5000))

    axes, values = reader.file["nodes/split_dim"][:], reader.file["nodes/split_value"][:]
    nodes = len(axes) + np.arange(5000) // 7
    while nodes[0] > 1:
        along, value = reader.points[np.arange(5000), axes[nodes // 2]], values[nodes // 2]
        assert np.where(nodes % 2, along >= value, along <= value).all()
        nodes //= 2
