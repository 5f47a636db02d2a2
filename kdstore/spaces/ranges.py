"""Which coordinates a metric accepts."""

import numpy as np

from kdstore.base.arrays import Array, Floats
from kdstore.base.limits import LARGEST_COORDINATE, SMALLEST_COORDINATE
from kdstore.errors import PointError
from kdstore.spaces.metrics import MINKOWSKI, Metric


def largest_coordinates(metric: Metric, dimensions: int) -> Floats:
    """The largest size that each coordinate may have."""
    if metric.sphere:
        return np.array([angle.limit for angle in metric.sphere.angles], np.float64)
    return np.full(dimensions, LARGEST_COORDINATE)


def wrong_cells(points: Array, metric: Metric = MINKOWSKI) -> Array:
    """For each coordinate of (n, dimensions) points, whether it is out of range or no number."""
    size = np.abs(points, dtype=np.float64)
    return ~(size <= largest_coordinates(metric, size.shape[1])) | ((size < SMALLEST_COORDINATE) & (size > 0))


def wrong_points(points: Array, metric: Metric) -> Array:
    """For each point, whether the metric refuses it."""
    cells = wrong_cells(points, metric)
    wrong = cells.any(axis=1) if cells.any() else np.zeros(len(points), bool)
    return np.asarray(wrong | ~points.any(axis=1) if metric.needs_direction else wrong)


def check_coordinates(points: Array, what: str, metric: Metric = MINKOWSKI) -> None:
    """Raise a PointError for the first point that the metric refuses. `what` is the caller's word for a point."""
    if (wrong := wrong_points(points, metric)).any():
        row = int(wrong.argmax())
        raise PointError(what, row, problem_with(points[row], metric))


def problem_with(point: Array, metric: Metric) -> str:
    """Why a point is refused, as the rest of a sentence that starts with its place."""
    if (wrong := wrong_cells(point[np.newaxis])[0]).any():
        column = int(wrong.argmax())
        in_range = f"0 or between {SMALLEST_COORDINATE:g} and {LARGEST_COORDINATE:g} in size"
        rule = in_range if np.isfinite(point[column]) else "a finite number"
        return f", column {column} is {point[column]}; a coordinate must be {rule}"
    if metric.sphere is None:
        return f" is a zero vector, which has no {metric.name} distance"
    angles, up, around = metric.sphere.angles, metric.sphere.up, metric.sphere.around
    if abs(point[up]) > angles[up].limit:
        axis, hint = up, f"are {angles[up].name} and {angles[around].name} swapped?"
    else:
        axis, hint = around, "it must be in degrees"
    return f" has {angles[axis].name} {point[axis]}, outside -{angles[axis].limit} to {angles[axis].limit}; {hint}"
