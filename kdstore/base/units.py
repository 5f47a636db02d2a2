"""How a measure, which the kernels rank by, becomes the distance that users see."""

from enum import IntEnum
from typing import NamedTuple


class Conversion(IntEnum):
    NONE = 0  # the measure is the distance
    ROOT = 1  # the measure is a sum of squares
    HALF = 2  # between unit vectors, half the squared chord is 1 - cos
    ARC = 3  # the measure is a squared chord, and the distance is the arc over it


class Unit(NamedTuple):
    conversion: int  # a Conversion's value: Numba takes far longer to pass an enum to a kernel
    radian: float = 0.0  # for ARC: the length of one radian


MEASURE = Unit(Conversion.NONE.value)
ROOT_OF_MEASURE = Unit(Conversion.ROOT.value)
