"""Which coordinates a metric accepts."""

import numpy as np

from kdstore.base.arrays import Array, Floats
from kdstore.base.limits import LARGEST_COORDINATE, SMALLEST_DATA
from kdstore.errors import DataError, PointError
from kdstore.spaces.metrics import MINKOWSKI, Metric


def largest_coordinates(metric: Metric, dimensions: int) -> Floats:
    """The largest size that each coordinate may have."""
    if metric.sphere:
        return np.array([angle.limit for angle in metric.sphere.angles], np.float64)
    return np.full(dimensions, LARGEST_COORDINATE)


def wrong_cells(points: Array, metric: Metric = MINKOWSKI) -> Array:
    """For each coordinate of (n, dimensions) points, whether it is out of range or no number."""
    return ~(np.abs(points, dtype=np.float64) <= largest_coordinates(metric, points.shape[1]))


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
        rule = f"at most {LARGEST_COORDINATE:g} in size" if np.isfinite(point[column]) else "a finite number"
        return f", column {column} is {point[column]}; a coordinate must be {rule}"
    if metric.sphere is None:
        return f" is a zero vector, which has no {metric.name} distance"
    angles, up, around = metric.sphere.angles, metric.sphere.up, metric.sphere.around
    if abs(point[up]) > angles[up].limit:
        axis, hint = up, f"are {angles[up].name} and {angles[around].name} swapped?"
    else:
        axis, hint = around, "it must be in degrees"
    return f" has {angles[axis].name} {point[axis]}, outside -{angles[axis].limit} to {angles[axis].limit}; {hint}"


class Magnitude:
    """Finds out whether all the data is too small to measure, and usually needs only its first value for that."""

    def __init__(self) -> None:
        self.largest = 0.0

    def see(self, points: Array) -> None:
        if self.largest < SMALLEST_DATA and points.size:
            first = abs(float(points.flat[0]))
            largest = first if first >= SMALLEST_DATA else np.abs(points, dtype=np.float64).max()
            self.largest = max(self.largest, largest)

    def refuse_if_tiny(self) -> None:
        if 0 < self.largest < SMALLEST_DATA:
            raise DataError(
                f"every coordinate is under {SMALLEST_DATA:g} in size, so all distances would be 0; multiply them by a "
                "power of ten"
            )
