"""From the user's coordinates to the space that the tree is built in."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from kdstore import checks
from kdstore.arrays import Array, Floats
from kdstore.errors import UsageError
from kdstore.kernels import moments, units
from kdstore.limits import EARTH_RADIUS, LARGEST_COORDINATE, METRICS, SCALES

_UNITS = {"geo": EARTH_RADIUS, "sky": 180 / math.pi, "cosine": units.HALF}


@dataclass(frozen=True)
class Space:
    metric: str
    dimensions: int
    period: tuple[float, ...] | None = None
    scale: str | None = None
    centre: tuple[float, ...] | None = None  # with `width`, set by `fitted`
    width: tuple[float, ...] | None = None

    @classmethod
    def checked(cls, metric: Any, dimensions: int, period: Any, scale: Any) -> "Space":
        checks.choice("metric", metric, METRICS)
        if metric in ("geo", "sky") and dimensions != 2:
            raise UsageError(f"the {metric} metric takes 2 coordinates, not {dimensions}; choose them with --coords")
        if (period is not None) + (scale is not None) + (metric != "minkowski") > 1:
            raise UsageError("period, scale and a metric other than minkowski exclude each other; give only one")
        if scale is not None:
            checks.choice("scale", scale, SCALES)
        if period is not None:
            sizes = [period] if np.ndim(period) == 0 else list(period)
            if len(sizes) not in (1, dimensions):
                raise UsageError(f"period takes one size, or one for each of the {dimensions} axes, not {len(sizes)}")
            period = tuple(checks.at_least("period", size or math.inf, 0) for size in sizes) * (
                dimensions // len(sizes)
            )
        return cls(metric, dimensions, period, scale)

    @cached_property
    def plain(self) -> bool:
        """Whether the tree holds the user's own values."""
        return self.metric == "minkowski" and self.period is None and self.scale is None

    @property
    def spherical(self) -> bool:
        return self.metric in ("geo", "sky")

    @property
    def tree_dimensions(self) -> int:
        return 3 if self.spherical else self.dimensions

    def unit(self, p: float) -> float:
        return _UNITS.get(self.metric, units.ROOT if p == 2 else units.SAME)

    def fitted(self, statistics: "Statistics") -> "Space":
        """With its scaling set. A constant column gets width 1."""
        if self.scale == "standard":
            centre, width = statistics.mean_and_deviation()
        else:
            centre, width = statistics.low.tolist(), (statistics.high - statistics.low).tolist()
        return replace(self, centre=tuple(centre), width=tuple(size or 1.0 for size in width))

    def to_tree(self, points: Array, what: str) -> Floats:
        """Check (n, dimensions) points, and map them to (n, tree_dimensions) float64."""
        checks.coordinate_values(points, what, self.metric)
        mapped = self._map(np.ascontiguousarray(points, np.float64))
        if self.scale is not None and (far := ~(np.abs(mapped) <= LARGEST_COORDINATE)).any():
            row, column = map(int, np.argwhere(far)[0])
            raise checks.PointError(what, row, f", column {column} is over {LARGEST_COORDINATE:g} once it is scaled")
        return mapped

    def cover(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """A box in tree space that holds every point of a box of original values."""
        if self.spherical:
            around = int(self.metric == "geo")
            start, end, whole = self._arc(low[around], high[around])
            end += 360 * (start > end)
            turns = [angle for angle in range(-180, 541, 90) if whole or start < angle < end] + [start, end]
            ups = np.clip([low[1 - around], high[1 - around], np.clip(0, low[1 - around], high[1 - around])], -90, 90)
            extremes = _unit_vectors(np.repeat(ups, len(turns)), np.tile(turns, len(ups)))
            return extremes.min(axis=0) - 1e-12, extremes.max(axis=0) + 1e-12
        if self.metric == "cosine":
            return np.where(low >= 0, 0.0, -1.0), np.where(high <= 0, 0.0, 1.0)
        corners = np.clip([low, high], -2 * LARGEST_COORDINATE, 2 * LARGEST_COORDINATE)
        start, end = np.clip(self._map(corners), -1e300, 1e300)
        if self.period is not None:
            wraps = (start > end) | (corners[1] - corners[0] > 0.999 * np.array(self.period))
            return np.where(wraps, 0.0, start), np.where(wraps, self.period, end)
        return start, end

    def in_box(self, originals: Array, low: Floats, high: Floats) -> Array:
        inside = (originals >= low) & (originals <= high)
        if self.spherical:
            around = int(self.metric == "geo")
            start, end, whole = self._arc(low[around], high[around])
            angles = _half_turns(originals[:, around].astype(np.float64))
            after, before = angles >= start, angles <= end
            inside[:, around] = whole | (after & before if start <= end else after | before)
        return np.all(inside, axis=1)

    def _arc(self, low: float, high: float) -> tuple[float, float, bool]:
        """Eastwards from low to high, as two angles in [-180, 180), and whether that is all the way round."""
        first = -180 if self.metric == "geo" else 0
        low, high = (low if math.isfinite(low) else first), (high if math.isfinite(high) else first + 360)
        start, end = _half_turns(np.array([low, high], np.float64))
        return start, end, bool(high - low >= 360)

    def _map(self, points: Floats) -> Floats:
        if self.spherical:
            return _unit_vectors(*(points.T if self.metric == "geo" else points.T[::-1]))
        if self.metric == "cosine":
            points = points / np.abs(points).max(axis=1, keepdims=True)
            return points / np.sqrt(np.square(points).sum(axis=1, keepdims=True))
        if self.period is not None:
            period = np.array(self.period)
            wrapped = np.mod(points, period, out=points.copy(), where=period < np.inf)
            return np.where(wrapped == period, 0.0, wrapped)  # as -1e-20 rounds up to the period
        if self.centre is not None:
            with np.errstate(over="ignore"):
                return (points - np.array(self.centre)) / np.array(self.width)
        return points


def _half_turns(degrees: Floats) -> Floats:
    """Into [-180, 180), without rounding, so that 180 and -180 are one place."""
    return degrees - 360.0 * (degrees >= 180) + 360.0 * (degrees < -180)


def _unit_vectors(up: Floats, around: Floats) -> Floats:
    latitude, longitude = np.radians(up), np.radians(_half_turns(around))
    radius = np.cos(latitude) * (np.abs(up) != 90)  # a pole is one place at every longitude
    return np.stack([radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude)], axis=1)


class Statistics:
    """Each column's range, mean and deviation: exact, so the same however the rows are cut or ordered."""

    def __init__(self, dimensions: int) -> None:
        self.count = 0
        self.low, self.high = np.full(dimensions, np.inf), np.full(dimensions, -np.inf)
        self._totals = np.zeros((2, dimensions, moments.LIMBS), np.int64)

    def add(self, points: Array) -> None:
        """Take up to 2^28 more points."""
        if len(points):
            points = np.array(points, np.float64, order="C")
            self.count += len(points)
            self.low, self.high = np.minimum(self.low, points.min(axis=0)), np.maximum(self.high, points.max(axis=0))
            moments.add_moments(points, *self._totals)

    def merge(self, other: "Statistics") -> None:
        self.count += other.count
        self.low, self.high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        self._totals += other._totals

    def mean_and_deviation(self) -> tuple[list[float], list[float]]:
        """The deviation is the population's, as in scikit-learn's StandardScaler."""

        def mean(limbs: Array, power: int) -> Fraction:
            total = sum(limb << (place * moments.LIMB_BITS) for place, limb in enumerate(limbs.tolist()))
            return Fraction(total, self.count << (power * moments.UNIT_EXPONENT))

        means = [mean(limbs, 1) for limbs in self._totals[0]]
        variances = [mean(limbs, 2) - centre**2 for limbs, centre in zip(self._totals[1], means, strict=True)]
        return list(map(float, means)), list(map(math.sqrt, variances))
