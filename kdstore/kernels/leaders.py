"""The leaders: the short keys of the best candidates so far, in sorted rungs, into which a block is merged at once.

The k-th key limits the k-th best measure, and so keeps the bound tight. A key's tag is its point's place in the pool.
So wherever the keys' order is the true order, the first k lead straight to the answer.
"""

import numpy as np

from kdstore.base.arrays import Array
from kdstore.kernels.jit import at, inline, signed
from kdstore.kernels.keys import (
    NO_KEY,
    RUNG,
    half_ascending,
    half_descending,
    higher,
    lower,
    short_lane,
)
from kdstore.kernels.vector import Lanes, load, splat, store

# Each rung costs a merge, and more than 8 cost more than they save. One key beyond the k-th must fit too.
LEADERS_K = 8 * RUNG - 1
LEADERS = (np.uint32, LEADERS_K + 1)  # as a field of a structure


@inline
def reset_leaders(leaders: Array, k: int) -> None:
    rung = 0
    while rung <= k:
        store(leaders, rung, splat(np.uint32(NO_KEY), RUNG))
        rung += RUNG


@inline
def merge_keys(leaders: Array, k: int, keys: Lanes) -> None:
    """The keys descend. Each rung keeps the best sixteen of its own and those that reach it, and passes on the rest."""
    rung = 0
    while True:
        held = load(leaders, rung, RUNG)
        store(leaders, rung, half_ascending(lower(held, keys)))
        rung += RUNG
        if rung > k:
            return
        keys = half_descending(higher(held, keys))


@inline
def leader(leaders: Array, place: int) -> int:
    """The key in a place from 0 to k."""
    return signed(leaders[at(short_lane(place))])
