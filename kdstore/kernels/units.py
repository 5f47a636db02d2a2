"""Between measures, which neighbours are ranked by, and the distances that users see."""

import math

import numpy as np

from kdstore.arrays import Floats
from kdstore.kernels.jit import at, inline, kernel

# A unit is one of these, or a positive number: the length of one radian of arc between unit vectors.
SAME, ROOT, HALF = 0.0, -1.0, -2.0

UNBOUNDED = 1e308  # above every measure, yet below the inf that marks an empty or visited box


@inline
def distance_of(measure: float, unit: float) -> float:
    if unit == ROOT:
        return math.sqrt(measure)
    if unit == SAME:
        return measure
    if unit == HALF:
        return measure / 2
    return 2 * unit * math.asin(min(math.sqrt(measure) / 2, 1.0)) if measure < np.inf else measure


@inline
def write_distances(measures: Floats, count: int, unit: float, distances: Floats) -> None:
    if unit == ROOT:  # in a loop of its own, LLVM takes several roots at once
        for index in range(count):
            distances[at(index)] = math.sqrt(measures[at(index)])
    else:
        for index in range(count):
            distances[at(index)] = distance_of(measures[at(index)], unit)


@kernel
def to_distances(measures: Floats, unit: float) -> None:
    """In place."""
    for index in range(len(measures)):
        measures[at(index)] = distance_of(measures[at(index)], unit)


@kernel
def to_bounds(radii: Floats, unit: float, bounds: Floats) -> None:
    """The largest measure whose distance is within each radius, so that a radius is inclusive to the last bit."""
    for index in range(len(radii)):
        radius = abs(radii[index])
        if distance_of(UNBOUNDED, unit) <= radius:
            bounds[index] = UNBOUNDED
            continue
        if unit > 0:
            guess = (2 * math.sin(radius / (2 * unit))) ** 2
        else:
            guess = radius * (radius if unit == ROOT else 2.0 if unit == HALF else 1.0)
        # Bisect on the bits, which order as the values do.
        within = np.float64(guess * (1 - 1e-14)).view(np.int64)
        beyond = np.float64(guess * (1 + 1e-14)).view(np.int64) + 2
        if distance_of(np.int64(within).view(np.float64), unit) > radius:
            within = np.int64(0)
        while beyond - within > 1:
            middle = within + (beyond - within) // 2
            if distance_of(np.int64(middle).view(np.float64), unit) <= radius:
                within = middle
            else:
                beyond = middle
        bounds[index] = np.int64(within).view(np.float64)
