"""Updating 200 rows against building from the CSV, and a key's lookup against a one-point query.

python -m bench.update
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count as counter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

import kdstore
from bench.tables import KDSTORE, command
from bench.timing import duration, machine, print_table, race

CHANGES, CALLS = 200, 20_000
CASES = [
    (500_000, "geo", "number"),
    (500_000, "plain", "text"),
    (5_000_000, "geo", "number"),
    (5_000_000, "plain", "text"),
]


def stores(numbers: Any, space: str, key: str, seed: int) -> Any:
    """With five stored columns, the key among them."""
    random, count = np.random.default_rng(seed), len(numbers)
    digits = (7 * numbers + 1000).astype(str)
    names = ("lat", "lon") if space == "geo" else ("x", "y", "z")
    columns = {"store_id": digits if key == "number" else np.char.add("S-", digits)}
    columns |= {name: random.uniform(-80, 80, count).round(6) for name in names}
    columns |= {"name": np.char.add("Store ", digits), "chain": random.choice(["north", "south", "east"], count)}
    return pa.table(columns | {"staff": random.integers(1, 50, count), "rating": random.uniform(1, 5, count).round(1)})


def updates(folder: Path) -> Iterator[list[str]]:
    for number, (count, space, key) in enumerate(CASES):
        table, changes, index = folder / "stores.csv", folder / "changes.csv", folder / f"{number}.h5"
        pyarrow.csv.write_csv(stores(np.arange(count), space, key, 0), table)
        changed = np.random.default_rng(1).choice(count, CHANGES, replace=False)
        pyarrow.csv.write_csv(stores(changed, space, key, 1), changes)
        metric = "geo" if space == "geo" else "minkowski"
        times = race(
            {
                "build": command(*KDSTORE, "build", table, "-o", index, "--key", "store_id", "--metric", metric),
                "update": command(*KDSTORE, "update", index, changes),
                "export": command(*KDSTORE, "export", index, "-o", folder / "stores.parquet"),
            },
            rounds=4,
            patience=30,
        )
        ratio = f"**{times['build'] / times['update']:.1f}**"
        yield [
            f"{count:,}, {space}, {key} keys",
            *map(duration, (times["build"], times["update"])),
            ratio,
            duration(times["export"]),
        ]


def each(call: Callable[[Any], object], arguments: list[Any], turns: Iterator[int]) -> None:
    """Each round takes other arguments, so that none finds its pages in the processor's cache."""
    start = next(turns) * CALLS
    for argument in arguments[start : start + CALLS]:
        call(argument)


def lookups(folder: Path) -> Iterator[list[str]]:
    for number, (count, space, key) in enumerate(CASES):
        with kdstore.open(folder / f"{number}.h5") as index:
            rows = np.random.default_rng(2).choice(count, 5 * CALLS, replace=False)
            keys = index.take(rows, "store_id")["store_id"].tolist()
            points = list(np.random.default_rng(3).uniform(-80, 80, (len(rows), index.dimensions)))
            assert np.array_equal(index.rows_of(keys), rows)
            calls = {
                "query": (index.query, points),
                "key": (index.rows_of, [[key] for key in keys]),
                "filter": (lambda key, point=points[0]: index.query(point, where={"store_id": key}), keys),
            }
            times = race({name: partial(each, *call, counter()) for name, call in calls.items()}, patience=60)
        query, by_key, filtered = (times[name] / CALLS for name in calls)
        yield [
            f"{count:,}, {space}, {key} keys",
            duration(query),
            duration(by_key),
            f"**{query / by_key:.1f}**",
            duration(filtered),
        ]


def main() -> None:
    print(machine())
    with tempfile.TemporaryDirectory() as name:
        print_table(["rows", "build", "update", "ratio", "export to Parquet"], updates(Path(name)))
        print_table(
            ["rows", "one-point query", "`rows_of`", "ratio", "a query filtered by a new key"], lookups(Path(name))
        )


if __name__ == "__main__":
    main()
