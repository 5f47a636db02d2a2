"""The definition of a right answer: a float64 scan, ranked by (sum of the terms in column order, row)."""

import numpy as np

EARTH_RADIUS = 6_371_008.8


def measures(points, queries, p=2, period=None):
    """(m, n) what neighbours are ranked by, and (m, n) distances."""
    points, queries = np.asarray(points, np.float64), np.asarray(queries, np.float64)
    gaps = np.abs(queries[:, None] - points[None])
    if period is not None:
        gaps = np.minimum(gaps, np.asarray(period) - gaps)
    largest, total = gaps.max(axis=2), 0
    if p == np.inf:
        return largest, largest
    if p not in (1, 2):
        gaps = gaps / np.where(largest > 0, largest, 1)[:, :, None]
    for axis in range(points.shape[1]):
        total = total + gaps[:, :, axis] ** p
    if p in (1, 2):
        return total, np.sqrt(total) if p == 2 else total
    return (largest * total ** (1 / p),) * 2


def nearest(points, queries, k, p=2, period=None, max_distance=np.inf, keep=True):
    """(distances, rows); `keep` is a mask over points, or over (queries, points)."""
    ranked_by, distances = measures(points, queries, p, period)
    usable = keep & (distances <= max_distance)
    order = np.argsort(np.where(usable, ranked_by, np.inf), axis=1, kind="stable")[:, :k]
    found = np.take_along_axis(np.where(usable, distances, np.inf), order, axis=1)
    padding = ((0, 0), (0, k - order.shape[1]))
    rows = np.where(found < np.inf, order, len(points))
    return np.pad(found, padding, constant_values=np.inf), np.pad(rows, padding, constant_values=len(points))


def within(points, queries, radii, limit=None, **options):
    """(offsets, rows, distances)."""
    distances, rows = nearest(points, queries, limit or len(points), max_distance=np.reshape(radii, (-1, 1)), **options)
    found = distances < np.inf
    return np.concatenate([[0], np.cumsum(found.sum(axis=1))]), rows[found], distances[found]


def arc_metres(points, queries):
    """(m, n) great-circle distances between (lat, lon) rows, by Vincenty's formula in extended precision."""
    to_radians = np.arctan(np.longdouble(1)) / 45
    (a, b), (c, d) = (np.asarray(side, np.longdouble).T * to_radians for side in (queries, points))
    a, turn = a[:, None], d - b[:, None]
    across = np.hypot(np.cos(c) * np.sin(turn), np.cos(a) * np.sin(c) - np.sin(a) * np.cos(c) * np.cos(turn))
    along = np.sin(a) * np.sin(c) + np.cos(a) * np.cos(c) * np.cos(turn)
    return (np.arctan2(across, along) * EARTH_RADIUS).astype(np.float64)


def shares(distances, codes, class_count, weights):
    """(m, classes) from (m, k) neighbours; a code of -1 has no vote."""
    result = np.zeros((len(codes), class_count))
    for query, (near, voters) in enumerate(zip(distances, codes, strict=True)):
        near, voters = near[voters >= 0], voters[voters >= 0]
        say = np.ones(len(near)) if weights == "uniform" else (near == 0) * 1.0 if (near == 0).any() else 1 / near
        np.add.at(result[query], voters, say)
        result[query] /= say.sum() or 1
    return result


def assert_same(found, expected):
    for got, wanted in zip(found, expected, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)
