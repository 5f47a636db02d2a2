"""A command's memory is bounded in bytes, however long the cells are."""

import shutil
import subprocess
import sys

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import kdstore
from heavy import peak_private_bytes
from serving import serve


def peak_and_output_bytes(*arguments):
    command = [sys.executable, "-m", "kdstore_client", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    with process, peak_private_bytes(psutil.Process(process.pid)) as peak:
        size = sum(map(len, iter(lambda: process.stdout.read(2**20), b"")))
    assert process.returncode == 0
    return peak.most, size


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, texts = tmp_path_factory.mktemp("text"), [f"{row:020000}x" for row in range(100)]
    kdstore.build(np.arange(100.0), folder / "file.h5", labels=texts).close()
    kdstore.build(np.arange(100.0), folder / "set", labels=texts, shards=2).close()
    np.savetxt(folder / "queries.csv", np.random.default_rng(0).random(8000) * 100)
    return folder


@pytest.mark.parametrize(
    ("command", "target", "form"),
    [
        ("query", "file.h5", "csv"),
        ("query", "set", "jsonl"),
        ("query", "server", "csv"),
        ("classify", "file.h5", "csv"),
    ],
)
def test_answers(folder, command, target, form):
    with serve(folder / "file.h5") as server:
        place = server.url if target == "server" else folder / target
        peak, size = peak_and_output_bytes(command, place, folder / "queries.csv", "-k", 5, "--format", form)
    assert size > 8000 * 20_000 * (5 if command == "query" else 1) and peak < 400e6


@pytest.mark.parametrize(
    ("name", "rows", "distinct", "length"),
    [("t.parquet", 40_000, 1, 10_000), ("t.parquet", 250, 250, 10**6), ("t.csv", 250, 250, 10**6)],
)
def test_builds(tmp_path, name, rows, distinct, length):
    texts = pa.array(f"{number:04}".rjust(length, "x") for number in range(distinct))
    table = pa.table({"x": np.arange(rows) / 2, "text": texts.take(np.arange(rows) % distinct)})
    if name == "t.csv":
        pyarrow.csv.write_csv(table, tmp_path / name)
    else:
        pq.write_table(table, tmp_path / name, write_batch_size=4)  # so that no page, which is read whole, is huge
    options = ["--memory", "20MB", "--label" if distinct > 1 else "--keep", "text"]
    peak, _ = peak_and_output_bytes("build", tmp_path / name, "-o", tmp_path / "t.h5", *options)
    assert peak < 420e6  # the budget, and what the manual allows on top
    with kdstore.open(tmp_path / "t.h5") as index:
        assert index.take([rows - 1], "text")["text"][0] == texts[-1].as_py()
    shutil.rmtree(tmp_path)
