"""The figures that scaling needs, gathered in the one pass over the input."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from kdstore.base.arrays import Array
from kdstore.kernels import moments
from kdstore.spaces.space import Space

ROUNDING_STEPS = 4  # as far as a few operations move a value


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
        return list(map(float, means)), list(map(_root, variances))

    def fit(self, space: Space, dtype: str) -> Space:
        """The space with its scaling set. A column that is constant, or is so but for rounding, gets width 1."""
        ranges = self.high - self.low
        centre, width = self.mean_and_deviation() if space.scale == "standard" else (self.low.tolist(), ranges.tolist())
        varies = ranges > ROUNDING_STEPS * np.finfo(dtype).eps * np.maximum(-self.low, self.high)
        return replace(space, centre=tuple(centre), width=tuple(np.where(varies, width, 1.0).tolist()))


def _root(square: Fraction) -> float:
    """A tiny column's variance is too small for a float, though its root is not."""
    halvings = max(0, square.denominator.bit_length() - square.numerator.bit_length()) // 2
    return math.ldexp(math.sqrt(square * 4**halvings), -halvings)
