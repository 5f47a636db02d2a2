"""A set's folder: what a build replaces, keeps and cleans up, and what damage is reported as."""

import json
import resource
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import kdstore
from kdstore.errors import DamagedIndexError, NewerFormatError, NotAnIndexError, StorageError, UsageError
from kdstore.shards import index as shard_index

POINTS = np.arange(3000.0)


def build(folder, shift=0, shards=3, **options):
    return kdstore.build(POINTS + shift, folder, labels=POINTS.astype(int) % 7, shards=shards, **options)


def builds_in(folder):
    return {path.stem.rpartition("-")[2] for path in folder.iterdir() if path.name != "manifest.json"}


def nearest_to_zero(index):
    return index.query([0])[0].item()


def test_a_rebuild_leaves_readers_their_answers_and_removes_the_old_files(tmp_path):
    old = build(tmp_path)
    new = build(tmp_path, 5, shards=2)
    assert [nearest_to_zero(index) for index in (old, new, kdstore.open(tmp_path))] == [0, 5, 5]
    assert old.take([2999])["label"] == 3 and not old.changed()
    old.verify()
    assert len(builds_in(tmp_path)) == 1 and len(list(tmp_path.glob("shard-*"))) == 2
    assert build(tmp_path).version == old.version != new.version


def test_opening_during_a_rebuild_gives_the_new_set(tmp_path, monkeypatch):
    build(tmp_path)

    def rebuild_first(_):  # the step between reading the manifest and opening its files
        monkeypatch.undo()
        build(tmp_path, 5)
        return shard_index.executor_for(None)

    monkeypatch.setattr(shard_index, "executor_for", rebuild_first)
    assert nearest_to_zero(kdstore.open(tmp_path)) == 5


def test_racing_builds_leave_one_whole_set(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        assert [*map(nearest_to_zero, pool.map(lambda shift: build(tmp_path, shift), range(8)))] == [*range(8)]
    kdstore.verify(tmp_path)
    assert len(builds_in(tmp_path)) == 1


def test_a_killed_build_keeps_the_old_set_and_the_next_one_cleans_up(tmp_path):
    version = build(tmp_path).version
    killed = (
        "import kdstore, os, sys; kdstore.build(range(3000), sys.argv[1], shards=3,"
        "progress=lambda stage, *_: stage == 'syncing' and os.kill(os.getpid(), 9))"
    )
    assert subprocess.run([sys.executable, "-c", killed, tmp_path]).returncode == -9
    assert kdstore.open(tmp_path).version == version and len(builds_in(tmp_path)) == 2
    with pytest.raises(kdstore.KdstoreError, match="nan"):
        build(tmp_path, np.nan)
    assert kdstore.open(tmp_path).version == version and len(builds_in(tmp_path)) == 1


def test_what_is_not_kdstores_is_kept(tmp_path):
    build(tmp_path)
    names = ["notes.txt", "shard-0000.h5", f"{next(tmp_path.glob('shard-*')).name}.bak"]
    for name in names:
        (tmp_path / name).write_text("mine")
    build(tmp_path, 1)
    (tmp_path / "manifest.json").write_text("mine")
    with pytest.raises(StorageError, match=r"manifest\.json is not kdstore's"):
        build(tmp_path)
    with pytest.raises(StorageError, match="is a file"):
        build(tmp_path / "notes.txt")
    with pytest.raises(UsageError, match="give `shards=` to rebuild it"):
        kdstore.build(POINTS, tmp_path)
    assert [(tmp_path / name).read_text() for name in [*names, "manifest.json"]] == ["mine"] * 4


@pytest.mark.parametrize("pattern", ["shard-0001-*", "classes-*", "places-*"])
@pytest.mark.parametrize("harm", ["missing", "another", "truncated", "flipped"])
def test_a_bad_file_is_named(tmp_path, pattern, harm):
    build(tmp_path / "set")
    (path,) = (tmp_path / "set").glob(pattern)
    data = bytearray(path.read_bytes())
    if harm == "missing":
        path.unlink()
    elif harm == "another":
        kdstore.build(-POINTS, tmp_path / "other", labels=POINTS, shards=3)
        shutil.copy(next((tmp_path / "other").glob(pattern)), path)
    elif harm == "truncated":
        path.write_bytes(data[:-8])
    else:
        data[kdstore.open(path).store.file.offsets["labels"] if path.suffix == ".h5" else 0] ^= 1
        path.write_bytes(data)
    with pytest.raises(StorageError, match=path.name):
        kdstore.verify(tmp_path / "set")
    if harm != "flipped" or path.suffix == ".bin":
        with pytest.raises(StorageError, match=path.name):
            kdstore.open(tmp_path / "set").take([0])


def test_a_write_in_place_is_noticed(tmp_path):
    index = build(tmp_path)
    with next(tmp_path.glob("shard-0002-*")).open("ab") as file:
        file.write(b"!")
    assert index.changed()


@pytest.mark.parametrize(
    "change, error",
    [
        ({"shards": []}, DamagedIndexError),
        ({"shards": 3}, DamagedIndexError),
        ({"classes": None}, DamagedIndexError),
        ({"build": "../elsewhere"}, DamagedIndexError),
        ({"format_version": 2}, NewerFormatError),
        ({"format": "other"}, NotAnIndexError),
    ],
    ids=str,
)
def test_a_bad_manifest_is_named(tmp_path, change, error):
    build(tmp_path)
    path = tmp_path / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(error, match=r"manifest\.json"):
        kdstore.open(tmp_path)
    if error is DamagedIndexError:
        build(tmp_path)
        assert len(builds_in(tmp_path)) == 1


@pytest.mark.parametrize("spare", [4, 5])
def test_too_many_open_files_is_not_damage(tmp_path, spare):
    build(tmp_path, shards=40).close()
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (psutil.Process().num_fds() + spare, limits[1]))
    try:
        with pytest.raises(StorageError, match=r"cannot open .*: Too many open files"):
            kdstore.open(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_set_can_be_moved(tmp_path):
    build(tmp_path / "here")
    shutil.copytree(tmp_path / "here", tmp_path / "there", ignore=shutil.ignore_patterns(".*"))
    shutil.rmtree(tmp_path / "here")
    kdstore.verify(tmp_path / "there")
    assert kdstore.open(tmp_path / "there").classify([2999], 1).labels == [3]


def test_a_scheduler_needs_a_set(tmp_path):
    kdstore.build(POINTS, tmp_path / "one.h5")
    with pytest.raises(UsageError, match="shards="):
        kdstore.open(tmp_path / "one.h5", scheduler="127.0.0.1:1")
    with pytest.raises(UsageError, match="give a path"):
        kdstore.build(POINTS, shards=2)
