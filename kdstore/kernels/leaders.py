"""The best 16 candidates as a sorted vector of keys, merged with a whole block at a time.

Each key's tag points into a log of the blocks' measures, so where the keys' order is the true one they are
the answer. Short keys are twice as fast to sort; long ones, which order ties too, take over when short
ones collide, and stay for the next query while ties last.
"""

from typing import NamedTuple

import numpy as np

from kdstore.arrays import Array, Floats, Ints
from kdstore.kernels.jit import at, inline, out_of_line, signed
from kdstore.kernels.keys import (
    NO_KEY,
    NO_LONG_KEY,
    TAG,
    TAG_BITS,
    TOP,
    displaced,
    keys_of,
    lane_of,
    long_keys_of,
    measure_limit,
    merged,
)
from kdstore.kernels.tree import ALL_LANES
from kdstore.kernels.units import distance_of
from kdstore.kernels.vector import Lanes, below, choose, count_bits, load, load_some, splat, store
from kdstore.shape import BLOCK

LOG_BLOCKS = (TAG + 1) // BLOCK
LADDER = 128  # short keys: the largest k that `climb` serves
# Leaders.floats: long keys, then the log.
LOG = TOP
LEADER_FLOATS = LOG + LOG_BLOCKS * BLOCK
# Leaders.ints: short keys; blocks in the log; whether keys are long, and whether the last query's had to be;
# each logged block's number and usable lanes.
LOGGED, LONG, TIED, BLOCKS = range(LADDER // 2, LADDER // 2 + 4)
MASKS = BLOCKS + LOG_BLOCKS
LEADER_INTS = MASKS + LOG_BLOCKS


class Leaders(NamedTuple):
    floats: Floats
    ints: Ints
    short: Array  # the start of `ints`, as uint32


@inline
def clear(leaders: Leaders, k: int) -> None:
    leaders.ints[LONG] = leaders.ints[TIED]
    rung = 0
    while rung < k <= LADDER:
        store(leaders.short, rung, splat(np.uint32(NO_KEY), TOP))
        rung += TOP
    store(leaders.floats, 0, splat(NO_LONG_KEY, TOP))
    leaders.ints[LOGGED] = 0


@inline
def enter(leaders: Leaders, records: Array, block: int, measures: Lanes, usable: int) -> None:
    slot = leaders.ints[LOGGED]
    store(leaders.floats, LOG + slot * BLOCK, measures)
    leaders.ints[at(BLOCKS + slot)], leaders.ints[at(MASKS + slot)], leaders.ints[LOGGED] = block, usable, slot + 1
    if leaders.ints[LONG]:
        merge_long(leaders, records, slot)
    else:
        store(leaders.short, 0, merged(load(leaders.short, 0, TOP), keys_of(measures, usable, slot * BLOCK)))


@inline
def climb(leaders: Leaders, k: int, measures: Lanes, usable: int) -> float:
    """For when only a bound is wanted: a limit on the k-th best measure so far, or NaN before there are k.

    Each rung of 16 short keys passes those that it displaces on to the next.
    """
    keys, rung = keys_of(measures, usable, 0), 0
    while rung < k:
        top = load(leaders.short, rung, TOP)
        store(leaders.short, rung, merged(top, keys))
        keys, rung = displaced(top, keys), rung + TOP
    return measure_limit(leaders.short[at(rung - TOP + lane_of((k - 1) & (TOP - 1), 2))])


@inline
def merge_long(leaders: Leaders, records: Array, slot: int) -> None:
    block, usable = leaders.ints[at(BLOCKS + slot)], leaders.ints[at(MASKS + slot)]
    measures = load(leaders.floats, LOG + slot * BLOCK, BLOCK)
    if usable == ALL_LANES:
        own = load(records, block * BLOCK, BLOCK)
    else:
        measures = choose(usable, measures, NO_LONG_KEY)
        own = load_some(records, block * BLOCK, usable, splat(np.uint32(0), BLOCK))
    keys = long_keys_of(measures, own, slot * BLOCK)
    store(leaders.floats, 0, merged(load(leaders.floats, 0, TOP), keys))


@inline
def key_at(leaders: Leaders, rank: int) -> int:
    """As a short key."""
    if leaders.ints[LONG]:
        key = np.float64(leaders.floats[at(lane_of(rank, 4))]).view(np.int64)
        return int(NO_KEY if key >> 52 == 0x7FF else key >> 32 & ~TAG | key & TAG)
    return signed(leaders.short[at(lane_of(rank, 2))])


@inline
def measure_of(leaders: Leaders, key: int) -> float:
    return leaders.floats[at(LOG + (key & TAG))]


@inline
def position_of(leaders: Leaders, key: int) -> int:
    return leaders.ints[at(BLOCKS + (key & TAG) // BLOCK)] * BLOCK + (key & (BLOCK - 1))


@inline
def write_out(
    leaders: Leaders, records: Array, k: int, unit: float, distances: Floats, found: Ints, start: int
) -> tuple[bool, int]:
    """Write the first k. Returns whether no key collides with the next, and the largest record."""
    key, apart, largest = key_at(leaders, 0), True, 0
    for rank in range(k):
        distances[at(start + rank)] = distance_of(measure_of(leaders, key), unit)
        found[at(start + rank)] = record = records[at(position_of(leaders, key))]
        previous, key = key, key_at(leaders, (rank + 1) & (TOP - 1))
        apart, largest = apart & (previous >> TAG_BITS != key >> TAG_BITS), max(largest, record)
    return apart and k < TOP, largest


@inline
def order_ties(leaders: Leaders, records: Array, k: int) -> bool:
    """Change to long keys. Returns whether the first k are then the true best, in order.

    They are not if measures that differ only in their low bits were swapped.
    """
    out_of_line()
    if not leaders.ints[LONG]:
        leaders.ints[LONG] = True
        for slot in range(leaders.ints[LOGGED]):
            merge_long(leaders, records, slot)
    if key_at(leaders, k - 1) >= NO_KEY:  # a damaged point's NaN
        return False
    last, previous, rising, nearer = measure_of(leaders, key_at(leaders, k - 1)), 0.0, True, 0
    for rank in range(k):
        measure = measure_of(leaders, key_at(leaders, rank))
        previous, rising, nearer = measure, rising & (previous <= measure), nearer + (measure < last)
    for slot in range(leaders.ints[LOGGED]):
        nearer -= count_bits(
            leaders.ints[at(MASKS + slot)] & below(load(leaders.floats, LOG + slot * BLOCK, BLOCK), last)
        )
    return rising and nearer == 0
