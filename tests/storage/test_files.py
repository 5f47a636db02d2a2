"""Opening and replacing index files."""

import os

import h5py
import numpy as np
import psutil
import pytest

import brute
import kdstore
from kdstore.errors import NewerFormatError, NotAnIndexError, StorageError, TruncatedIndexError

POINTS = np.random.default_rng(0).random((1000, 3))


@pytest.fixture
def path(tmp_path):
    kdstore.build(POINTS, tmp_path / "x.h5").close()
    return tmp_path / "x.h5"


def foreign_files(folder):
    (folder / "data.csv").write_text("kdstore,y\n1,2\n")
    for libver in ("earliest", "latest"):
        with h5py.File(folder / f"{libver}.h5", "w", libver=libver) as file:
            file["points"], file.attrs["format"] = POINTS, "kdstore"
    (folder / "cut.h5").write_bytes((folder / "latest.h5").read_bytes()[:100])
    return [folder / name for name in ("data.csv", "earliest.h5", "latest.h5", "cut.h5")]


def test_each_wrong_file_has_its_own_error(path, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for foreign in (*foreign_files(tmp_path)[:3], tmp_path / "pipe"):
        with pytest.raises(NotAnIndexError, match="not a kdstore index"):
            kdstore.open(foreign)
    with pytest.raises(StorageError, match="No such file"):
        kdstore.open(tmp_path / "absent.h5")
    with h5py.File(path, "r+") as file:
        file.attrs.modify("format_version", 99)
    with pytest.raises(NewerFormatError, match=r"format version 99.*upgrade"):
        kdstore.open(path)
    os.truncate(path, 5000)
    with pytest.raises(TruncatedIndexError, match="5,000 of its"):
        kdstore.open(path)


def test_a_file_that_is_not_an_index_is_never_overwritten(tmp_path):
    for foreign in foreign_files(tmp_path):
        before = foreign.read_bytes()
        for write in (lambda path: kdstore.build(POINTS, path), kdstore.build(POINTS).save):
            with pytest.raises(StorageError, match="not a kdstore index, so it is kept"):
                write(foreign)
        assert foreign.read_bytes() == before
    assert len(list(tmp_path.iterdir())) == 4


def test_a_damaged_index_can_be_rebuilt_in_place(path):
    os.truncate(path, 3000)
    assert len(kdstore.build(POINTS[:5], path)) == 5


def test_a_rebuild_leaves_a_reader_its_answers(path):
    path.chmod(0o600)
    (link := path.with_name("link.h5")).symlink_to(path)
    with kdstore.open(path) as reader:
        kdstore.build(POINTS[::-1], link)
        assert reader.query(POINTS[0])[1] == 0
        assert not reader.changed()
    assert kdstore.open(path).query(POINTS[0])[1] == 999
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_failed_build_leaves_the_old_index(path):
    before = path.read_bytes()
    with pytest.raises(kdstore.KdstoreError):
        kdstore.build([[np.nan]], path)
    assert path.read_bytes() == before


def test_the_same_input_gives_the_same_bytes(path, tmp_path):
    kdstore.build(POINTS).save(tmp_path / "saved.h5")
    assert (tmp_path / "saved.h5").read_bytes() == path.read_bytes()


def test_results_outlive_the_map(path):
    def mapped():
        return str(path) in [region.path for region in psutil.Process().memory_maps()]

    with kdstore.open(path) as index:
        found, taken = index.query(POINTS[:4], 2, where={"1": kdstore.between()}), index.take([3], "1")
        assert mapped()
    assert not mapped()
    brute.assert_same(found, brute.nearest(POINTS, POINTS[:4], 2))
    assert taken["1"] == POINTS[3, 0]
    with pytest.raises(kdstore.KdstoreError, match="closed"):
        index.query(POINTS[0])


@pytest.mark.parametrize("count", [2**17, 2**17 + 1])
def test_the_file_is_at_most_1_4_times_the_coordinates(tmp_path, count):
    points = np.random.default_rng(0).random((count, 3))
    kdstore.build(points, tmp_path / "x.h5")
    assert (tmp_path / "x.h5").stat().st_size <= 1.4 * points.nbytes
