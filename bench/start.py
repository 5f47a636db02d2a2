"""The first run after an install and the second, from a wheel and with compiling on demand.

python -m bench.start
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from bench.datasets import uniform
from bench.timing import duration, machine, print_table, timed

CHECKOUT = Path(__file__).resolve().parents[1]
KDSTORE = [sys.executable, "-m", "kdstore_client"]
KINDS_OF_QUERY = """
import kdstore, numpy as np
points = np.load("points.npy").astype(np.float32)
index = kdstore.build(points, labels=np.arange(len(points)) % 3)
index.query(points, 5), index.query(points, p=1), index.classify(points), index.radius(points, 0.01)
index.count(points, 0.1, where={"label": 1}), index.box([0, 0, 0], [0.1, 0.1, 0.1]), index.neighbors(3)
"""


def until_ready(index: object, **options: object) -> float:
    """The seconds from starting a server to its saying that it is ready."""
    began, command = time.perf_counter(), [*KDSTORE, "serve", str(index), "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as server:
        try:
            next(line for line in server.stderr if "ready on" in line)
            return time.perf_counter() - began
        finally:
            server.terminate()
            server.communicate()


def runs(folder: Path, wheel: Path) -> Iterator[list[str]]:
    def whole(*command: str, **options: object) -> float:
        return timed(partial(subprocess.run, command, capture_output=True, check=True, **options))[0]

    jobs = {
        "`kdstore build`": partial(whole, *KDSTORE, "build", "points.npy", "-o", "first.h5"),
        "`kdstore query`": partial(whole, *KDSTORE, "query", "first.h5", "points.npy", "-k", "3"),
        "`kdstore serve`, until it is ready": partial(until_ready, "first.h5"),
        "a script with seven kinds of query": partial(whole, sys.executable, "-c", KINDS_OF_QUERY),
    }
    for number, (name, job) in enumerate(jobs.items()):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / f"empty cache {number}")}
        first, second = (job(cwd=folder, env=environment | {"PYTHONPATH": str(wheel)}) for _ in range(2))
        on_demand = job(cwd=folder, env=environment)
        yield [name, duration(first), duration(second), f"**{first / second:.2f}**", duration(on_demand)]


def main() -> None:
    print(machine())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "points.npy", uniform(10_000, 3, 0)[0])
        install = [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-deps",
            "--target",
            folder / "wheel",
            CHECKOUT,
        ]
        print(f"Building and installing the wheel: {duration(timed(partial(subprocess.check_call, install))[0])}")
        header = ["job", "first run", "second run", "ratio", "first run, compiling on demand"]
        print_table(header, runs(folder, folder / "wheel"))


if __name__ == "__main__":
    main()
