import csv
from types import SimpleNamespace

import numpy as np
import pytest


def write_csv(path, rows, **dialect):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def store(number, random):
    return {
        "store_id": 1000 + 7 * number,
        "lon": round(random.uniform(-170, 170), 5),
        "name": f"Café {number}" if number % 9 else "",
        "lat": round(random.uniform(-80, 80), 5),
        "zip": f"{number:04}",
        "staff": number % 11,
        "price": round(random.uniform(1, 9), 2) if number % 5 else "",
    }


@pytest.fixture
def stores(tmp_path):
    """A table of 300 stores, and ways to make more and to save them."""
    random = np.random.default_rng(0)
    rows = [store(number, random) for number in range(300)]

    def save(name, rows, **dialect):
        return write_csv(tmp_path / name, rows, **dialect)

    return SimpleNamespace(
        rows=rows, path=save("stores.csv", rows), save=save, new=lambda number: store(number, random)
    )
