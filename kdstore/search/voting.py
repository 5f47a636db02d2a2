"""From neighbours to a class or a mean."""

from typing import NamedTuple

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints, offsets_of
from kdstore.kernels.jit import entry_for
from kdstore.kernels.vote import average, count_votes

_COUNT_VOTES, _AVERAGE = entry_for(count_votes), entry_for(average)
_ALL_KNOWN = np.empty(0, bool)


class Count(NamedTuple):
    """A vote by class code; see `Vote`."""

    codes: Ints
    probability: Floats
    offsets: Ints
    voted: Ints
    shares: Floats

    @classmethod
    def joined(cls, counts: "list[Count]") -> "Count":
        codes, probability, _, voted, shares = map(np.concatenate, zip(*counts, strict=True))
        return cls(
            codes, probability, offsets_of(np.concatenate([np.diff(each.offsets) for each in counts])), voted, shares
        )


def vote(distances: Floats, codes: Ints, weights: str, ties: str) -> Count:
    """Vote among (m, k) neighbours, nearest first. A code of -1 has no vote."""
    count, k = codes.shape
    winners, probability, offsets = np.empty(count, np.int64), np.empty(count), np.empty(count + 1, np.int64)
    voted, shares = np.empty(count * k, np.int64), np.empty(count * k)
    distances, codes = np.ascontiguousarray(distances), np.ascontiguousarray(codes, np.int64)
    by_distance, nearest_wins = weights == "distance", ties == "nearest"
    used = _COUNT_VOTES.call(distances, codes, by_distance, nearest_wins, winners, probability, offsets, voted, shares)
    return Count(winners, probability, offsets, voted[:used], shares[:used])


def mean(distances: Floats, values: Array, known: Array | None, weights: str) -> Floats:
    """The mean of the known among (m, k) neighbours' values, which are flat; NaN where there is none."""
    means, values = np.empty(len(distances)), np.ascontiguousarray(values, np.float64)
    _AVERAGE.call(
        np.ascontiguousarray(distances), values, _ALL_KNOWN if known is None else known, weights == "distance", means
    )
    return means
