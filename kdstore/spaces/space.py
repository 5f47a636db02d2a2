"""From the user's coordinates to tree space, in which the tree is built and searched."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kdstore.base.arrays import FLOAT64, Array, Floats
from kdstore.base.limits import LARGEST_COORDINATE
from kdstore.base.units import MEASURE, ROOT_OF_MEASURE, Unit
from kdstore.errors import PointError
from kdstore.kernels.jit import entry_for
from kdstore.kernels.mapping import Mapping, Way, half_turn, map_points
from kdstore.spaces.metrics import Metric, Sphere
from kdstore.spaces.ranges import check_coordinates, largest_coordinates

ROUNDING = 1e-12  # more than the error of a unit vector's components

_MAP_POINTS = entry_for(map_points)
_HALF_TURNS: Any = half_turn  # which works on arrays too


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

    @cached_property
    def tree_dimensions(self) -> int:
        return self.dimensions

    def unit(self, p: float) -> Unit:
        return self.metric.vector_unit or (ROOT_OF_MEASURE if p == 2 else MEASURE)

    def to_tree(self, points: Array, what: str) -> Floats:
        """Check (n, dimensions) points, and map them to (n, tree_dimensions) float64."""
        mapped, in_range = self._map(points)
        if not in_range:
            check_coordinates(points, what, self.metric)
            row, column = map(int, np.argwhere(~(np.abs(mapped) <= LARGEST_COORDINATE))[0])
            raise PointError(what, row, f", column {column} is over {LARGEST_COORDINATE:g} once it is scaled")
        return mapped

    def cover(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """A box in tree space that holds every point of a box of original values."""
        corners = np.clip([low, high], -2 * LARGEST_COORDINATE, 2 * LARGEST_COORDINATE)
        start, end = np.clip(self._map(corners)[0], -1e300, 1e300)
        if self.period is not None:
            wraps = (start > end) | (corners[1] - corners[0] > 0.999 * np.array(self.period))
            return np.where(wraps, 0.0, start), np.where(wraps, self.period, end)
        return start, end

    def in_box(self, originals: Array, low: Floats, high: Floats) -> Array:
        """For each point as it was given, whether it lies between two corners."""
        return np.all((originals >= low) & (originals <= high), axis=1)

    @cached_property
    def _mapping(self) -> Mapping:
        if self.period is not None:
            return self._mapping_by(Way.WRAP, self.period)
        return self._mapping_by(Way.SCALE, self.centre or 0, self.width or 1)

    def _mapping_by(self, way: Way, first: Any = 0, second: Any = 1, up: int = 0) -> Mapping:
        terms = np.empty((3, self.dimensions))
        terms[0], terms[1], terms[2] = first, second, largest_coordinates(self.metric, self.dimensions)
        return Mapping(way.value, terms, up)

    def _map(self, points: Array) -> tuple[Floats, bool]:
        """With whether every point is in range."""
        mapped = np.empty((len(points), self.tree_dimensions))
        return mapped, _MAP_POINTS.call(self._mapping, np.ascontiguousarray(points, FLOAT64), mapped)


class _DirectionSpace(Space):
    """Each point becomes the unit vector in its direction."""

    def cover(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        return np.where(low >= 0, 0.0, -1.0), np.where(high <= 0, 0.0, 1.0)

    @cached_property
    def _mapping(self) -> Mapping:
        return self._mapping_by(Way.DIRECTION)


class _SphereSpace(Space):
    """Two angles become a unit vector in three dimensions."""

    @cached_property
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
        corners = np.empty((len(ups) * len(turns), 2))
        corners[:, self._sphere.up], corners[:, self._sphere.around] = (
            np.repeat(ups, len(turns)),
            np.tile(turns, len(ups)),
        )
        extremes, _ = self._map(corners)
        return extremes.min(axis=0) - ROUNDING, extremes.max(axis=0) + ROUNDING

    def in_box(self, originals: Array, low: Floats, high: Floats) -> Array:
        up, (start, end, whole) = self._sphere.up, self._arc(low, high)
        angles = _HALF_TURNS(originals[:, self._sphere.around].astype(np.float64))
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
        start, end = _HALF_TURNS(np.array([west, east], np.float64))
        return start, end, bool(east - west >= 360)

    @cached_property
    def _mapping(self) -> Mapping:
        return self._mapping_by(Way.SPHERE, up=self._sphere.up)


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
