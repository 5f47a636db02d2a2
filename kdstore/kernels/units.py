"""Between measures, which neighbours are ranked by, and the distances that users see."""

import math

import numpy as np

from kdstore.base.arrays import Floats
from kdstore.base.units import Conversion, Unit
from kdstore.kernels.jit import at, inline, kernel

ROUGHNESS = 1e-14  # relative: far more than the rounding of a few operations
UNBOUNDED = 1e308  # above every measure, yet below the inf that marks an empty or visited box


@inline
def distance_of(measure: float, unit: Unit) -> float:
    if unit.conversion == Conversion.ROOT:
        return math.sqrt(measure)
    if unit.conversion == Conversion.NONE:
        return measure
    if unit.conversion == Conversion.HALF:
        return measure / 2
    return 2 * unit.radian * math.asin(min(math.sqrt(measure) / 2, 1.0)) if measure < np.inf else measure


@inline
def _rough_measure(distance: float, unit: Unit) -> float:
    """The inverse of `distance_of`, to within ROUGHNESS."""
    if unit.conversion == Conversion.ROOT:
        return distance * distance
    if unit.conversion == Conversion.NONE:
        return distance
    if unit.conversion == Conversion.HALF:
        return distance * 2
    return (2 * math.sin(distance / (2 * unit.radian))) ** 2


@inline
def write_distances(measures: Floats, count: int, unit: Unit, distances: Floats) -> None:
    if unit.conversion == Conversion.ROOT:  # in a loop of its own, LLVM takes several roots at once
        for index in range(count):
            distances[at(index)] = math.sqrt(measures[at(index)])
    else:
        for index in range(count):
            distances[at(index)] = distance_of(measures[at(index)], unit)


@kernel
def to_distances(measures: Floats, unit: Unit) -> None:
    """In place."""
    for index in range(len(measures)):
        measures[at(index)] = distance_of(measures[at(index)], unit)


@kernel
def to_bounds(radii: Floats, unit: Unit, bounds: Floats) -> None:
    """The largest measure whose distance is within each radius, so that a radius is inclusive to the last bit."""
    for index in range(len(radii)):
        radius = abs(radii[index])
        if distance_of(UNBOUNDED, unit) <= radius:
            bounds[index] = UNBOUNDED
            continue
        guess = _rough_measure(radius, unit)
        # Bisect on the bits, which order as the values do.
        within = np.float64(guess * (1 - ROUGHNESS)).view(np.int64)
        beyond = np.float64(guess * (1 + ROUGHNESS)).view(np.int64) + 2
        if distance_of(np.int64(within).view(np.float64), unit) > radius:
            within = np.int64(0)
        while beyond - within > 1:
            middle = within + (beyond - within) // 2
            if distance_of(np.int64(middle).view(np.float64), unit) <= radius:
                within = middle
            else:
                beyond = middle
        bounds[index] = np.int64(within).view(np.float64)
