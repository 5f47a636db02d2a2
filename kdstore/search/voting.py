"""From neighbours to a class or a mean."""

from typing import NamedTuple

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints
from kdstore.kernels.vote import RANK_BITS, average, count_votes


class Count(NamedTuple):
    """A vote by class code; see `Vote`."""

    codes: Ints
    probability: Floats
    sizes: Ints  # (m,) classes with a share
    voted: Ints
    shares: Floats


def vote(distances: Floats, codes: Ints, weights: str, ties: str) -> Count:
    """Vote among (m, k) neighbours, nearest first. A code of -1 has no vote."""
    count, k = codes.shape
    ballots = np.left_shift(codes, RANK_BITS, dtype=np.int64, order="C")
    ballots |= np.arange(k)
    ballots.sort(axis=1)
    winners, sizes, probability = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count)
    voted, shares = np.empty(count * k, np.int64), np.empty(count * k)
    rule = weights == "distance", ties == "nearest"
    used = count_votes(np.ascontiguousarray(distances), ballots, *rule, winners, probability, sizes, voted, shares)
    return Count(winners, probability, sizes, voted[:used].copy(), shares[:used].copy())


def mean(distances: Floats, values: Array, known: Array, weights: str) -> Floats:
    """The mean of the known among (m, k) neighbours' values; NaN where there is none."""
    means = np.empty(len(values))
    arrays = np.ascontiguousarray(distances), np.ascontiguousarray(values, np.float64), np.ascontiguousarray(known)
    average(*arrays, weights == "distance", means)
    return means
