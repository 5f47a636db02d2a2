"""From the user's coordinates to tree space, in which the tree is built and searched."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kdstore.base.arrays import Array, Floats
from kdstore.base.limits import LARGEST_COORDINATE
from kdstore.errors import PointError
from kdstore.spaces.metrics import Metric, Sphere
from kdstore.spaces.ranges import check_coordinates
from kdstore.spaces.units import MEASURE, ROOT_OF_MEASURE, Unit

ROUNDING = 1e-12  # more than the error of a unit vector's components


@dataclass(frozen=True)
class Space:
    """A metric with one index's settings. Make one with `space_for`."""

    metric: Metric
    dimensions: int
    period: tuple[float, ...] | None = None
    scale: str | None = None
    centre: tuple[float, ...] | None = None  # with `width`, the scaling, once the points have been seen
    width: tuple[float, ...] | None = None

    @cached_property
    def plain(self) -> bool:
        """Whether the tree holds the user's own values."""
        return self.metric.flat and self.period is None and self.scale is None

    @property
    def tree_dimensions(self) -> int:
        return self.dimensions

    def unit(self, p: float) -> Unit:
        return self.metric.vector_unit or (ROOT_OF_MEASURE if p == 2 else MEASURE)

    def to_tree(self, points: Array, what: str) -> Floats:
        """Check (n, dimensions) points, and map them to (n, tree_dimensions) float64."""
        check_coordinates(points, what, self.metric)
        mapped = self._map(np.ascontiguousarray(points, np.float64))
        if self.scale is not None and (far := ~(np.abs(mapped) <= LARGEST_COORDINATE)).any():
            row, column = map(int, np.argwhere(far)[0])
            raise PointError(what, row, f", column {column} is over {LARGEST_COORDINATE:g} once it is scaled")
        return mapped

    def cover(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """A box in tree space that holds every point of a box of original values."""
        corners = np.clip([low, high], -2 * LARGEST_COORDINATE, 2 * LARGEST_COORDINATE)
        start, end = np.clip(self._map(corners), -1e300, 1e300)
        if self.period is not None:
            wraps = (start > end) | (corners[1] - corners[0] > 0.999 * np.array(self.period))
            return np.where(wraps, 0.0, start), np.where(wraps, self.period, end)
        return start, end

    def in_box(self, originals: Array, low: Floats, high: Floats) -> Array:
        """For each point as it was given, whether it lies between two corners."""
        return np.all((originals >= low) & (originals <= high), axis=1)

    def _map(self, points: Floats) -> Floats:
        if self.period is not None:
            period = np.array(self.period)
            wrapped = np.mod(points, period, out=points.copy(), where=period < np.inf)
            return np.where(wrapped == period, 0.0, wrapped)  # as -1e-20 rounds up to the period
        if self.centre is not None:
            with np.errstate(over="ignore"):
                return (points - np.array(self.centre)) / np.array(self.width)
        return points


class _DirectionSpace(Space):
    """Each point becomes the unit vector in its direction."""

    def cover(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        return np.where(low >= 0, 0.0, -1.0), np.where(high <= 0, 0.0, 1.0)

    def _map(self, points: Floats) -> Floats:
        points = points / np.abs(points).max(axis=1, keepdims=True)  # so that no square overflows
        return points / np.sqrt(np.square(points).sum(axis=1, keepdims=True))


class _SphereSpace(Space):
    """Two angles become a unit vector in three dimensions."""

    @property
    def tree_dimensions(self) -> int:
        return 3

    def cover(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """A component is extreme at a corner, on the equator, or at a multiple of 90 degrees around."""
        start, end, whole = self._arc(low, high)
        if start > end:
            end += 360
        turns = [angle for angle in range(-180, 541, 90) if whole or start < angle < end] + [start, end]
        south, north = low[self._sphere.up], high[self._sphere.up]
        ups = np.clip([south, north, np.clip(0, south, north)], -90, 90)
        extremes = _unit_vectors(np.repeat(ups, len(turns)), np.tile(turns, len(ups)))
        return extremes.min(axis=0) - ROUNDING, extremes.max(axis=0) + ROUNDING

    def in_box(self, originals: Array, low: Floats, high: Floats) -> Array:
        up, (start, end, whole) = self._sphere.up, self._arc(low, high)
        angles = _half_turns(originals[:, self._sphere.around].astype(np.float64))
        after, before = angles >= start, angles <= end
        on_arc = after & before if start <= end else after | before
        return (whole | on_arc) & (originals[:, up] >= low[up]) & (originals[:, up] <= high[up])

    @property
    def _sphere(self) -> Sphere:
        assert self.metric.sphere
        return self.metric.sphere

    def _arc(self, low: Floats, high: Floats) -> tuple[float, float, bool]:
        """Eastwards from one corner to the other, as two angles in [-180, 180), and whether that is all the way."""
        around, seam = self._sphere.around, self._sphere.seam
        west = low[around] if math.isfinite(low[around]) else seam
        east = high[around] if math.isfinite(high[around]) else seam + 360
        start, end = _half_turns(np.array([west, east], np.float64))
        return start, end, bool(east - west >= 360)

    def _map(self, points: Floats) -> Floats:
        return _unit_vectors(points[:, self._sphere.up], points[:, self._sphere.around])


def space_for(
    metric: Metric,
    dimensions: int,
    period: tuple[float, ...] | None = None,
    scale: str | None = None,
    centre: tuple[float, ...] | None = None,
    width: tuple[float, ...] | None = None,
) -> Space:
    if metric.flat:
        return Space(metric, dimensions, period, scale, centre, width)
    return _SphereSpace(metric, dimensions) if metric.sphere else _DirectionSpace(metric, dimensions)


def _half_turns(degrees: Floats) -> Floats:
    """Into [-180, 180), without rounding, so that 180 and -180 are one place."""
    return degrees - 360.0 * (degrees >= 180) + 360.0 * (degrees < -180)


def _unit_vectors(up: Floats, around: Floats) -> Floats:
    latitude, longitude = np.radians(up), np.radians(_half_turns(around))
    radius = np.cos(latitude) * (np.abs(up) != 90)  # a pole is one place at every longitude
    return np.stack([radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude)], axis=1)
