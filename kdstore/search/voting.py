"""From neighbours to a class or a mean. Distances are (m, k), nearest first, and the rest is in their order."""

import numpy as np

from kdstore.base.arrays import FLOAT64, INT64, Array, Floats, Ints, offsets_of
from kdstore.kernels.jit import entry_for
from kdstore.kernels.vote import average, count_votes

_COUNT_VOTES, _AVERAGE = entry_for(count_votes), entry_for(average)
_ALL_KNOWN = np.empty(0, bool)

Count = tuple[Ints, Floats, Ints, Ints, Floats]  # a `Vote`'s codes, probability, offsets, voted and shares


def vote(distances: Floats, codes: Ints, weights: str, ties: str) -> Count:
    """A code of -1 has no vote."""
    distances, codes = np.ascontiguousarray(distances), np.ascontiguousarray(codes, INT64).ravel()
    count, room = len(distances), len(codes)
    winners, probability, offsets = np.empty(count, INT64), np.empty(count), np.empty(count + 1, INT64)
    voted, shares = np.empty(room, INT64), np.empty(room)
    by_distance, nearest_wins = weights == "distance", ties == "nearest"
    used = _COUNT_VOTES.call(distances, codes, by_distance, nearest_wins, winners, probability, offsets, voted, shares)
    return winners, probability, offsets, voted[:used], shares[:used]


def joined(counts: list[Count]) -> Count:
    winners, probability, offsets, voted, shares = zip(*counts, strict=True)
    lengths = np.concatenate(list(map(np.diff, offsets)))
    join = np.concatenate
    return join(winners), join(probability), offsets_of(lengths), join(voted), join(shares)


def mean(distances: Floats, values: Array, known: Array | None, weights: str, power: float = 1) -> Floats:
    """The mean of the known values; NaN where there is none."""
    distances, values = np.ascontiguousarray(distances), np.ascontiguousarray(values, FLOAT64)
    means = np.empty(len(distances))
    _AVERAGE.call(distances, values, _ALL_KNOWN if known is None else known, power * (weights == "distance"), means)
    return means
