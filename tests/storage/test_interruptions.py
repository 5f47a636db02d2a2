"""Whatever happens to a build's process, its path holds the old index or a whole new one."""

import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import kdstore

# Builds `count` points through scratch files, after pausing at its nth progress report until it reads a line.
BUILDER = """
import itertools, resource, signal, sys
import numpy as np, kdstore
path, (count, pause, file_limit) = sys.argv[1], map(int, sys.argv[2:])
signal.signal(signal.SIGINT, signal.default_int_handler)
reports = itertools.count()

def progress(stage, done, total):
    if next(reports) == pause or (pause < 0 and stage == "syncing"):
        if file_limit:
            resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
        print(flush=True)
        input()

try:
    kdstore.build(np.random.default_rng(count).random((count, 3)), path, memory="200kB", threads=1, progress=progress)
except kdstore.KdstoreError as error:
    sys.exit(str(error))
"""


@pytest.fixture
def path(tmp_path):
    """An old index of 3,000 points, whose build has compiled all that the others need."""
    kdstore.build(np.zeros((3000, 3)), tmp_path / "x.h5", memory="10kB")
    return tmp_path / "x.h5"


def paused_build(path, pause, count=40_000, file_limit=0):
    command = [sys.executable, "-c", BUILDER, path, str(count), str(pause), str(file_limit)]
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    assert process.stdout.readline() == "\n", process.communicate()
    return process


def points_in(path):
    kdstore.verify(path)
    return len(kdstore.open(path))


def others(path):
    return [other for other in path.parent.iterdir() if other != path]


@pytest.mark.parametrize(("pause", "delay"), [(0, None), (4, None), (20, 0.01), (-1, None), (-1, 0), (-1, 0.003)])
def test_a_killed_build(path, pause, delay):
    process = paused_build(path, pause)
    if delay is not None:
        print(file=process.stdin, flush=True)
        time.sleep(delay)
    process.kill()
    process.communicate()
    assert points_in(path) in ([3000] if delay is None else [3000, 40_000])
    kdstore.build([[1]], path)
    assert not others(path)


def test_an_interrupted_build(path):
    process = paused_build(path, 10)
    process.send_signal(signal.SIGINT)
    assert process.wait() != 0
    process.communicate()
    assert (points_in(path), others(path)) == (3000, [])


@pytest.mark.parametrize("pause", [0, 1, 10], ids=["scratch", "layout", "tree"])
def test_a_build_that_cannot_write_any_more(path, pause):
    """A limit on file size fails writes as a full disk does, without needing a mount."""
    process = paused_build(path, pause, file_limit=100_000)
    assert process.communicate("\n")[1] == f"cannot write {path}: File too large\n"
    assert (process.returncode, points_in(path), others(path)) == (1, 3000, [])


def test_racing_builds(path):
    slow, quick = paused_build(path, 10), paused_build(path, -1, count=30_000)
    for process, count in ((quick, 30_000), (slow, 40_000)):
        process.communicate("\n")
        assert (process.returncode, points_in(path)) == (0, count)
    assert not others(path)


def test_disk_space_is_checked_before_any_work(path):
    with pytest.raises(kdstore.KdstoreError, match=r"needs about .* MB free"):
        kdstore.build(np.broadcast_to(1.0, (2**31, 4096)), path)
    assert (points_in(path), others(path)) == (3000, [])
