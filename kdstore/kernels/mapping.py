"""Checking points and mapping them into tree space."""

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from kdstore.base.arrays import Floats
from kdstore.base.limits import LARGEST_COORDINATE, MAX_DIMENSIONS
from kdstore.kernels.jit import at, inline, kernel, out_of_line
from kdstore.kernels.vector import load, pairwise_sum

_LANES, _RUN = 8, 128  # NumPy adds runs of up to 128 values in 8 lanes, and halves longer ones


class Way(IntEnum):
    SCALE = 0  # subtract the first row of the terms, and divide by the second
    WRAP = 1  # into the periods in the first row
    DIRECTION = 2  # divide by the length
    SPHERE = 3  # from two angles to a unit vector


class Mapping(NamedTuple):
    way: int  # a Way's value
    terms: Floats  # (3, dimensions); the last row is the largest size that each coordinate may have
    up: int  # on a sphere, the axis that runs from pole to pole


@inline
def _sum_of_run(values: Floats) -> float:
    out_of_line()
    total, whole = 0.0, len(values) // _LANES * _LANES
    if whole:
        squares = load(values, 0, _LANES) * load(values, 0, _LANES)
        for start in range(_LANES, whole, _LANES):
            squares = squares + load(values, start, _LANES) * load(values, start, _LANES)
        total = pairwise_sum(squares)
    for place in range(whole, len(values)):
        total += values[at(place)] * values[at(place)]
    return total


def _halving(sum_of_half: Any) -> Any:
    @inline
    def sum_of_squares(values: Floats) -> float:
        out_of_line()
        if len(values) <= _RUN:
            return _sum_of_run(values)
        half = len(values) // 2 // _LANES * _LANES
        return sum_of_half(values[:half]) + sum_of_half(values[half:])

    return sum_of_squares


# Stored vectors were normalised with NumPy's order of additions. A query takes the same, or it would miss itself by a
# rounding error. Numba has no recursion here, so each level of halving is a function of its own.
_sum_of_squares = _sum_of_run
for _ in range((MAX_DIMENSIONS // _RUN).bit_length()):
    _sum_of_squares = _halving(_sum_of_squares)


@inline
def _to_direction(point: Floats, mapped: Floats) -> None:
    largest = 0.0
    for axis in range(len(point)):
        largest = max(largest, abs(point[at(axis)]))
    for axis in range(len(point)):  # first, so that no square overflows; the zero vector becomes NaN
        mapped[at(axis)] = point[at(axis)] / largest
    length = math.sqrt(_sum_of_squares(mapped))
    for axis in range(len(point)):
        mapped[at(axis)] /= length


@inline
def half_turn(degrees: float) -> float:
    """Into [-180, 180), without rounding, so that 180 and -180 are one place."""
    return degrees - 360.0 * (degrees >= 180) + 360.0 * (degrees < -180)


@inline
def _to_sphere(up: float, around: float, mapped: Floats) -> None:
    latitude, longitude = math.radians(up), math.radians(half_turn(around))
    radius = math.cos(latitude) * (abs(up) != 90)  # a pole is one place at every longitude
    mapped[0], mapped[1], mapped[2] = radius * math.cos(longitude), radius * math.sin(longitude), math.sin(latitude)


@inline
def _wrapped(value: float, period: float) -> float:
    if period == np.inf:
        return value
    rest = value % period
    return 0.0 if rest == period else rest  # as -1e-20 rounds up to the period


@kernel
def map_points(mapping: Mapping, points: Floats, mapped: Floats) -> bool:
    """Returns whether every point is in range, both as given and once it is mapped."""
    terms, fine = mapping.terms, True
    for row in range(len(points)):
        point, target = points[at(row)], mapped[at(row)]
        if mapping.way == Way.SPHERE:
            _to_sphere(point[at(mapping.up)], point[at(1 - mapping.up)], target)
        elif mapping.way == Way.DIRECTION:
            _to_direction(point, target)
        elif mapping.way == Way.WRAP:
            for axis in range(len(point)):
                target[at(axis)] = _wrapped(point[at(axis)], terms[0, at(axis)])
        else:
            for axis in range(len(point)):
                target[at(axis)] = (point[at(axis)] - terms[0, at(axis)]) / terms[1, at(axis)]
        for axis in range(len(point)):
            fine &= (abs(point[at(axis)]) <= terms[2, at(axis)]) & (abs(target[at(axis)]) <= LARGEST_COORDINATE)
    return fine
