"""Indexes larger than their memory budget: building, verifying, serving, and queries on a cold page cache.

Linux only. At the default sizes it needs 20 GB of disk, and 14 GB of memory for the unlimited build.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import kdstore
from bench.timing import duration, machine, print_table, timed
from kdstore.base.arrays import spans
from kdstore_client import connect
from tests.serving import serve

KDSTORE = [sys.executable, "-m", "kdstore_client"]
CHUNK = 2_000_000


def write_points(path: Path, count: int) -> None:
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (count, 3)})
        for start, stop in spans(count, CHUNK):
            file.write(random.random((stop - start, 3)).data)
        file.flush()
        os.fsync(file.fileno())


def run(*arguments: Any) -> tuple[float, int]:
    """A command's seconds, and its peak resident bytes: private memory and any mapped files together."""
    start = time.perf_counter()
    process = subprocess.Popen([*KDSTORE, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        peak = max(peak, status_bytes(process.pid, "VmHWM"))
        time.sleep(0.01)
    assert process.returncode == 0, f"kdstore {arguments[0]} failed"
    return time.perf_counter() - start, peak


def status_bytes(pid: int, field: str) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith(f"{field}:"))


def check_sample(source: Path, path: Path) -> None:
    points, queries = np.load(source, mmap_mode="r"), np.random.default_rng(1).random((5, 3))
    distances, rows = kdstore.open(path).query(queries, 10)
    for query, found, found_rows in zip(queries, distances, rows, strict=True):
        near = []
        for start, stop in spans(len(points), CHUNK):
            sums = sum((points[start:stop, axis] - query[axis]) ** 2 for axis in range(3))
            near += [(sums[row], start + row) for row in np.flatnonzero(np.sqrt(sums) <= found[-1])]
        assert [(np.sqrt(total), row) for total, row in sorted(near)] == list(zip(found, found_rows, strict=True))


def evict(path: Path) -> None:
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def builds(folder: Path, counts: list[int], memory: str) -> Iterator[list[Any]]:
    source, path = folder / "points.npy", folder / "index.h5"
    for count in counts:
        write_points(source, count)
        cells = []
        for budget in ("1TB", memory):
            path.unlink(missing_ok=True)
            seconds, peak = run("build", source, "-o", path, "--memory", budget)
            cells.append((seconds, f"{peak / 1e6:,.0f} MB"))
        check_sample(source, path)
        (whole, whole_peak), (limited, peak) = cells
        yield [f"{count:,}", duration(whole), whole_peak, duration(limited), peak, f"**{limited / whole:.2f}**"]
    source.unlink()


def cold(path: Path) -> Iterator[list[Any]]:
    def read_through() -> None:
        with path.open("rb", buffering=0) as file:
            buffer = bytearray(2**20)
            while file.readinto(buffer):
                pass

    def pages_read() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_inblock / 8

    size, queries = path.stat().st_size, np.random.default_rng(2).random((1_001_001, 3))
    kdstore.build(queries[:99]).query(queries[0])  # loads the kernel
    for name, read in (
        ("reading the file, cold", read_through),
        ("`kdstore verify`, cold", partial(run, "verify", path)),
    ):
        evict(path)
        yield [name, f"{size / timed(read)[0] / 1e6:,.0f} MB/s"]
    evict(path)
    before = pages_read()
    opening, index = timed(partial(kdstore.open, path))
    seconds = opening + timed(partial(index.query, queries[0], 10))[0]
    yield ["open and first answer, cold", f"{duration(seconds)}, {pages_read() - before:.0f} pages"]
    before = pages_read()
    seconds = sum(timed(partial(index.query, query, 10))[0] for query in queries[1:1001])
    yield [
        "each of the next 1,000 queries, k=10",
        f"{duration(seconds / 1000)}, {(pages_read() - before) / 1000:.1f} pages",
    ]
    index.close()

    with serve(path) as server, connect(server.url) as remote:
        remote.query(queries[1001:], 10)
        private = sum(status_bytes(process.pid, "RssAnon") for process in (server.process, *server.workers))
        yield ["server's private memory after 1M queries", f"{private / 1e6:.0f} MB"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("points", nargs="*", type=int, default=[2 * 10**6, 2 * 10**7, 2 * 10**8])
    parser.add_argument("--memory", default="1GB")
    parser.add_argument("--folder", default=".", help="where to work; on a disk, not in memory")
    options = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name)
        write_points(folder / "points.npy", 5000)
        run("build", folder / "points.npy", "-o", folder / "index.h5", "--memory", "10kB")  # compiles
        run("verify", folder / "index.h5")
        header = ["points", "all in memory", "peak", f"`--memory {options.memory}`", "peak", "time ratio"]
        print_table(header, builds(folder, options.points, options.memory))
        print_table([f"at {options.points[-1]:,} points", "measured"], cold(folder / "index.h5"))


if __name__ == "__main__":
    main()
