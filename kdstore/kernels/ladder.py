"""The ladder: an upper limit on the k-th best measure so far, for a k too large for the leaders.

It is the best short keys in sorted rungs of 16, without anything that says whose they are. So it cannot give the
answer, but it keeps the bound tight between the pool's cuts.
"""

import numpy as np

from kdstore.base.arrays import Array
from kdstore.kernels.jit import at, inline
from kdstore.kernels.keys import NO_KEY, WIDTH, displaced, keys_of, largest_measure, merged, short_lane
from kdstore.kernels.vector import Lanes, load, splat, store

LADDER_K = 128  # the largest k that it serves: each rung costs a merge, and more than 8 cost more than they save
LADDER = (np.uint32, LADDER_K)  # as a field of a structure


@inline
def reset_ladder(ladder: Array, k: int) -> None:
    for rung in range(0, k, WIDTH):
        store(ladder, rung, splat(np.uint32(NO_KEY), WIDTH))


@inline
def climb_ladder(ladder: Array, k: int, measures: Lanes, mask: int) -> float:
    """Add a block's masked measures. Returns the limit, or NaN before there are k.

    Each rung keeps the best 16 of its own keys and those that reach it, and passes the others on.
    """
    keys, rung = keys_of(measures, mask, 0), 0
    while rung < k:
        held = load(ladder, rung, WIDTH)
        store(ladder, rung, merged(held, keys))
        keys = displaced(held, keys)
        rung += WIDTH
    last_rung = rung - WIDTH
    return largest_measure(ladder[at(last_rung + short_lane(k - 1 - last_rung))])
