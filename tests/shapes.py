"""Seeded point sets, most of them awkward for a kd-tree."""

import numpy as np


def clusters(random, count, dimensions):
    member = random.integers(0, 5, count)
    spread = 10.0 ** random.integers(-9, 0, 5)
    return random.random((5, dimensions))[member] + random.normal(size=(count, dimensions)) * spread[member, None]


def outlier(random, count, dimensions):
    points = random.random((count, dimensions))
    points[random.integers(count)] = 1e7
    return points


def constant_axis(random, count, dimensions):
    points = random.random((count, dimensions))
    points[:, 0] = 3
    return points


SHAPES = {
    "uniform": lambda random, *size: random.random(size),
    "integers": lambda random, *size: random.integers(0, 4, size).astype(float),
    "rounded": lambda random, *size: random.random(size).round(1),
    "equal": lambda random, *size: np.full(size, 0.3),
    "sorted": lambda random, *size: np.sort(random.random(size), axis=0),
    "reversed": lambda random, *size: np.sort(random.random(size), axis=0)[::-1],
    "far from the origin": lambda random, *size: 4e6 + random.random(size),
    "huge": lambda random, *size: random.normal(size=size) * 1e30,
    "tiny": lambda random, *size: random.normal(size=size) * 1e-30,
    "two far groups": lambda random, *size: random.random(size) + 1e5 * random.integers(0, 2, (size[0], 1)),
    "clusters": clusters,
    "outlier": outlier,
    "constant axis": constant_axis,
}


def queries_for(random, points, count):
    """On the points, between them, and far outside."""
    first, second = (points[random.integers(0, len(points), count)].astype(float) for _ in range(2))
    return first + (second - first) * random.choice([0, 0, 0.5, 0.3, -40], (count, 1))
