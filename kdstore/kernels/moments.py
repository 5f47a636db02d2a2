"""Exact sums of values and their squares, which no order or grouping of the rows can change."""

import numpy as np

from kdstore.base.arrays import Floats, Ints
from kdstore.kernels.jit import at, inline, kernel

LIMB_BITS = 32
LIMBS = 136  # the square of any float64, as an integer count of 2^-2150
UNIT_EXPONENT = 1075  # a float64 is an integer count of 2^-1075


@inline
def add_shifted(limbs: Ints, value: int, shift: int, sign: int) -> None:
    limb, low = shift // LIMB_BITS, shift % LIMB_BITS
    rest = value >> (LIMB_BITS - low)
    limbs[at(limb)] += sign * ((value << low) & 0xFFFFFFFF)
    limbs[at(limb + 1)] += sign * (rest & 0xFFFFFFFF)
    limbs[at(limb + 2)] += sign * (rest >> LIMB_BITS)


@kernel
def add_moments(points: Floats, sums: Ints, squares: Ints) -> None:
    """Add (n, dimensions) finite points to (dimensions, LIMBS) totals, then carry."""
    for point in range(len(points)):
        for axis in range(points.shape[1]):
            bits = int(np.float64(points[point, axis]).view(np.int64))
            exponent = bits >> 52 & 0x7FF
            digits = bits & (2**52 - 1) | (2**52 if exponent else 0)
            exponent, high, low = max(exponent, 1), digits >> 27, digits & (2**27 - 1)
            add_shifted(sums[axis], digits, exponent, -1 if bits < 0 else 1)
            for part, shift in ((low * low, 0), (2 * high * low, 27), (high * high, 54)):
                add_shifted(squares[axis], part, 2 * exponent + shift, 1)
    for totals in (sums, squares):
        for axis in range(len(totals)):
            for limb in range(LIMBS - 1):
                totals[axis, limb + 1] += totals[axis, limb] >> LIMB_BITS
                totals[axis, limb] &= 0xFFFFFFFF
