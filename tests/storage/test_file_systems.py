"""Who may read a rebuilt index, and writing where locks and syncs are not a local disk's."""

import errno
import fcntl
import os
import stat
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

import kdstore
from kdstore_client.cli import main

POINTS = np.arange(3000.0)


def build(path, shards, shift=0, **options):
    kdstore.build(POINTS + shift, path, labels=POINTS.astype(int) % 7, shards=shards, memory="20kB", **options).close()


def files_of(path):
    return sorted(path.iterdir()) if path.is_dir() else [path]


@pytest.mark.parametrize("shards", [None, 3])
@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_a_rebuild_keeps_modes_and_no_draft_is_more_open(tmp_path, shards, mode):
    def look(*_):
        drafts = [each for each in (path if shards else tmp_path).iterdir() if each.name.startswith(".")]
        seen.extend(stat.S_IMODE(draft.stat().st_mode) & 0o066 for draft in drafts)

    build(path := tmp_path / "x", shards)
    seen = []
    for file in files_of(path):
        file.chmod(mode)
    build(path, shards, 1, progress=look)
    assert {stat.S_IMODE(file.stat().st_mode) for file in files_of(path)} == {mode}
    assert seen and not any(bits & ~mode for bits in seen)


@pytest.mark.parametrize("shards", [None, 3])
def test_a_rebuild_keeps_the_owner_and_the_group(tmp_path, shards):
    if os.geteuid():
        pytest.skip("only root may give a file away")
    build(path := tmp_path / "x", shards)
    for file in files_of(path):
        os.chown(file, 1234, 5678)
    build(path, shards, 1)
    assert {(file.stat().st_uid, file.stat().st_gid) for file in files_of(path)} == {(1234, 5678)}


def like_nfs(monkeypatch):
    def flock(file, how):
        if how & fcntl.LOCK_EX and fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            raise OSError(errno.EBADF, "an exclusive lock needs a descriptor that is open for writing")
        real(file, how)

    real = fcntl.flock
    monkeypatch.setattr(fcntl, "flock", flock)


def without_locks_or_folder_syncs(monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOLCK, "no locks")

    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "cannot sync a folder")

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(os, "fsync", fsync)


@pytest.mark.parametrize("shards", [None, 3])
@pytest.mark.parametrize("imitate", [like_nfs, without_locks_or_folder_syncs])
def test_builds_and_output_work_on_network_file_systems(tmp_path, monkeypatch, shards, imitate):
    imitate(monkeypatch)
    build(path := tmp_path / "x", shards)
    count = len(files_of(path))
    build(path, shards, 5)
    result = CliRunner().invoke(main, ["query", str(path), "--point", "0", "-o", str(tmp_path / "out.csv")])
    assert result.exit_code == 0 and (tmp_path / "out.csv").read_text().endswith("0,1,0,5.0,0\n")
    assert len(files_of(path)) == count and len(files_of(tmp_path)) == 2


def test_a_locked_draft_is_never_opened_again(tmp_path):
    """On SMB, reading or writing through a second descriptor would fail."""
    script = """
import sys
from kdstore_client.cli import main

opened = []
sys.addaudithook(lambda event, arguments: event == "open" and opened.append(str(arguments[0])))
for command in ("build t.csv -o t.h5", "query t.h5 t.csv -o a.csv.gz", "query t.h5 t.csv -o a.parquet"):
    main(command.split(), standalone_mode=False)
print(sum(name.startswith(sys.argv[1]) and name.endswith(".tmp") for name in opened))
"""
    (tmp_path / "t.csv").write_text("x,y\n1.5,2\n3,4.5\n")
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], cwd=tmp_path).split()[-1] == b"3"
