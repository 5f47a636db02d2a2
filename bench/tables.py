"""Whole commands: from CSV to an index and from CSV to CSV against pandas plus SciPy, and the time to start."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import kdstore
from bench.start import until_ready
from bench.timing import duration, machine, print_table, race

KDSTORE = [sys.executable, "-m", "kdstore_client"]
PEER_BUILD = """
import sys, pandas, scipy.spatial
table = pandas.read_csv(sys.argv[1])
tree = scipy.spatial.KDTree(table[["x", "y", "z"]].to_numpy())
"""
PEER_JOIN = f"""{PEER_BUILD}
distances, rows = tree.query(pandas.read_csv(sys.argv[2]).to_numpy(), workers=-1)
result = pandas.DataFrame({{"rank": 1, "row": rows, "distance": distances, "name": table["name"].to_numpy()[rows]}})
result.to_csv(sys.argv[3], index_label="query")
"""
# A process inherits its parent's peak, so the one that is measured is started from a small one.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def write_points(path: Path, count: int, named: bool = False) -> Path:
    columns: dict[str, Any] = dict(zip("xyz", np.random.default_rng([count, named]).random((3, count)), strict=True))
    if named:
        columns["name"] = [f"place {row}" for row in range(count)]
    pyarrow.csv.write_csv(pa.table(columns), path)
    return path


def command(*words: Any) -> Callable[[], bytes]:
    return lambda: subprocess.run(list(map(str, words)), check=True, capture_output=True).stdout


def compared(job: str, ours: Callable[[], Any], theirs: Callable[[], Any]) -> list[str]:
    ours()  # compiles, and warms the page cache
    times = race({"ours": ours, "theirs": theirs}, rounds=3, patience=40)
    return [job, duration(times["ours"]), duration(times["theirs"]), f"{times['theirs'] / times['ours']:.1f}x"]


def against_pandas(folder: Path, places: Path, count: int) -> Iterator[list[str]]:
    points = write_points(folder / "points.csv", 5 * count)
    build = command(*KDSTORE, "build", points, "-o", folder / "points.h5")
    yield compared(f"build from {5 * count:,} rows of CSV", build, command(sys.executable, "-c", PEER_BUILD, points))
    with kdstore.open(folder / "points.h5") as index:
        rows = np.arange(0, 5 * count, 1000)
        assert np.array_equal(index.take(rows, "z")["z"], pyarrow.csv.read_csv(points)["z"].to_numpy()[rows])
    points.unlink()

    queries, ours, theirs = write_points(folder / "queries.csv", count), folder / "ours.csv", folder / "theirs.csv"
    yield compared(
        f"{count:,} queries, CSV to CSV, a name joined from {count:,} points",
        command(*KDSTORE, "query", places.with_suffix(".h5"), queries, "-o", ours),
        command(sys.executable, "-c", PEER_JOIN, places, queries, theirs),
    )
    pd.testing.assert_frame_equal(pd.read_csv(ours).rename(columns={"label": "name"}), pd.read_csv(theirs))


def memory(folder: Path, index: Path, count: int) -> Iterator[list[str]]:
    for rows in (count, 10 * count):
        queries = write_points(folder / "queries.csv", rows)
        peak = command(sys.executable, "-c", PEAK_MEMORY, *KDSTORE, "query", index, queries, "-o", "/dev/null")
        yield [f"{rows:,}", f"{int(peak()) / 1e6:.0f} MB"]


def starts(index: Path) -> Iterator[list[str]]:
    serve = [*KDSTORE, "serve", str(index), "--listen", "127.0.0.1:0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            ready = next(line for line in server.stdout or () if "ready on" in line)
            url = next(word for word in ready.split() if word.startswith("grpc://")).rstrip(",;:")
            commands = {
                "`--help`": command(*KDSTORE, "--help"),
                "one point, from a server": command(*KDSTORE, "query", url, "--point", ".5,.5,.5"),
                "one point, from the file": command(*KDSTORE, "query", index, "--point", ".5,.5,.5"),
            }
            _, remote, local = (run() for run in commands.values())
            assert remote == local
            yield from ([name, duration(seconds)] for name, seconds in race(commands).items())
        finally:
            server.terminate()
    yield ["a server, until it is ready", duration(min(until_ready(index) for _ in range(5)))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="query rows; the build has five times as many")
    count = parser.parse_args().rows
    print(machine())
    with tempfile.TemporaryDirectory() as name:
        places = write_points(Path(name) / "places.csv", count, named=True)
        index = places.with_suffix(".h5")
        command(*KDSTORE, "build", places, "-o", index)()
        header = ["whole process", "kdstore", "pandas + SciPy", "speed-up"]
        print_table(header, against_pandas(Path(name), places, count))
        print_table(["query rows", "peak memory, with the mapped index"], memory(Path(name), index, count))
        print_table(["command, warm", "time"], starts(index))


if __name__ == "__main__":
    main()
