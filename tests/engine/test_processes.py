"""An index across forks, pickles and installations."""

import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import brute
import kdstore

POINTS = np.random.default_rng(0).random((50_000, 3))


def test_concurrent_callers_share_an_index():
    index = kdstore.build(POINTS)
    batches = [POINTS[:count] for count in (1, 5, 20_000, 100) * 4]
    with ThreadPoolExecutor(8) as pool:
        for found, queries in zip(pool.map(lambda queries: index.query(queries, 4), batches), batches, strict=True):
            brute.assert_same(found, index.query(queries, 4, threads=1))


FORKING = """
import os, numpy as np, kdstore
points = np.random.default_rng(0).random((50_000, 3))
index = kdstore.build(points)
rows = index.query(points, 3, threads=2)[1]
if not os.fork():
    os._exit(0 if (index.query(points, 3, threads=2)[1] == rows).all() else 1)
print(os.wait()[1])
"""


def test_query_fork_query():
    """In a process of its own, as this one may run gRPC, which must not be forked."""
    assert subprocess.check_output([sys.executable, "-c", FORKING], text=True, timeout=300) == "0\n"


def test_pickles(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    in_memory, on_disk = kdstore.build(POINTS), kdstore.build(POINTS, "x.h5")
    by_value, by_path = pickle.dumps(in_memory), pickle.dumps(on_disk)
    assert len(by_path) < 1000
    monkeypatch.chdir("/")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        brute.assert_same(pool.apply(on_disk.query, (POINTS[:9], 2)), pickle.loads(by_value).query(POINTS[:9], 2))
    kdstore.build(POINTS[1:], tmp_path / "x.h5")
    with pytest.raises(kdstore.KdstoreError, match="is now version"):
        pickle.loads(by_path)


def test_the_package_imports_nothing_heavy():
    code = "import sys, kdstore; kdstore.KdstoreError, kdstore.between; print({'llvmlite', 'h5py'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
