"""The indexes that the shared suite asks, by name: what each is built from."""

import numpy as np

random = np.random.default_rng(0)

POINTS = random.integers(0, 12, (900, 3)) / 4  # many ties and duplicates
QUERIES = random.integers(-2, 26, (150, 3)) / 8
LABELS = random.choice(np.array(["NA", "null", "007", "1e5", "yes", "é"], object), len(POINTS))
PRICE = random.integers(0, 1000, len(POINTS)) / 4
STOCK = np.where(random.random(len(POINTS)) < 0.2, None, random.integers(0, 5, len(POINTS)))
NAMES = np.array([f"name {row}" if row % 7 else None for row in range(len(POINTS))], object)
IDS = 2**62 + np.arange(len(POINTS))
UNEVEN = random.normal(size=(500, 3)) * [1, 1000, 0] + [5, 4e6, 7]
VECTORS = random.normal(size=(400, 5)) * 10.0 ** random.integers(-3, 4, (400, 1))
WIDE = random.random((300, 512), np.float32)
PLACES = np.concatenate(
    [
        np.column_stack([np.degrees(np.arcsin(random.uniform(-1, 1, 600))), random.uniform(-180, 180, 600)]),
        [[90, 10], [90, -70], [-90, 0], [12, 180], [12, -180], [48.8584, 2.2945], [48.85840001, 2.2945]],
    ]
)
HOURS = np.datetime64("2020-02-27T00") + 7 * np.arange(len(POINTS)) % 120  # across a leap day
SEEN = np.array([f"{at + 2}:00+02:00" if row % 2 else f"{at}:00:00Z" for row, at in enumerate(HOURS)], object)
CELLS = {
    "labels": LABELS,
    "columns": {"price": PRICE, "stock": STOCK, "name": NAMES, "id": IDS, "even": IDS % 2 == 0, "seen": SEEN},
}

SAMPLES = {
    "table": (POINTS, CELLS | {"leaf_size": 8}),
    "manhattan": (POINTS, {"p": 1}),
    "periodic": (POINTS, {"period": [3, 2, np.inf]}),
    "standard": (UNEVEN, {"scale": "standard"}),
    "minmax": (UNEVEN, {"scale": "minmax"}),
    "cosine": (VECTORS, {"metric": "cosine"}),
    "wide": (WIDE, {}),
    "geo": (PLACES, {"metric": "geo"}),
    "sky": (np.column_stack([PLACES[:, 1] % 360, PLACES[:, 0]]), {"metric": "sky"}),
    "six": ([(2, 3), (5, 4), (9, 6), (4, 7), (8, 1), (7, 2)], {}),
    "cross": ([(1, 0), (0, 1), (-1, 0), (0, -1)], {"labels": [10, 9, 10, 9]}),
    "line": ([1, 2, 3], {"labels": ["10", "9", "-1.5"], "columns": {"value": [1, 2, 3]}}),
    "one": ([(1, 1, 1)], {}),
    "four": ([(1, 2, 3, 4)], {}),
    "double": ([3948996.0, 3948996.1], {}),
    "single": (np.array([3948996, 3948997], np.float32), {}),
    "wrapped": ([1.0, -1e-20, 0.5], {"period": 1}),
    "dateline": ([(0, 179.9), (0, 170)], {"metric": "geo"}),
}
