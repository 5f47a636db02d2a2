"""The leaders: the best 16 candidates as a sorted vector of keys, into which a whole block is merged at once.

Each block's measures go into a log, and a key's tag is its point's place in that log. So wherever the keys' order is
the true order, the first k keys lead straight to the answer.

Short keys are twice as fast to sort as long ones, but say nothing about the order of measures that collide, that is,
share their high bits. Long keys order those by record, which is right where they are true ties. A query starts with
short keys, unless those of the query before it collided.
"""

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints
from kdstore.base.shape import BLOCK
from kdstore.base.units import Unit
from kdstore.kernels.jit import Struct, at, inline, out_of_line, signed, structure
from kdstore.kernels.keys import (
    NO_KEY,
    NO_LONG_KEY,
    TAG_BITS,
    TAG_MASK,
    WIDTH,
    keys_of,
    long_keys_of,
    long_lane,
    merged,
    short_lane,
    shortened,
)
from kdstore.kernels.tree import ALL_LANES
from kdstore.kernels.units import distance_of
from kdstore.kernels.vector import Lanes, below, choose, count_bits, load, load_some, splat, store

LOG_BLOCKS = 2**TAG_BITS // BLOCK  # as many as a tag can tell apart

LEADERS = structure(
    short_keys=(np.uint32, WIDTH),
    long_keys=(np.float64, WIDTH),
    log_measures=(np.float64, LOG_BLOCKS * BLOCK),  # by tag
    log_blocks=(np.int64, LOG_BLOCKS),  # for each entry of the log, its block's number
    log_masks=(np.int64, LOG_BLOCKS),  # and that block's usable lanes
    logged=np.int64,  # entries in the log
    use_long_keys=np.int64,  # a flag, for this query
    collided=np.int64,  # a flag, left for the next query
)


@inline
def reset_leaders(leaders: Struct) -> None:
    store(leaders.short_keys, 0, splat(np.uint32(NO_KEY), WIDTH))
    store(leaders.long_keys, 0, splat(NO_LONG_KEY, WIDTH))
    leaders.logged = 0
    leaders.use_long_keys = leaders.collided


@inline
def enter_block(leaders: Struct, records: Array, block: int, measures: Lanes, usable: int) -> None:
    """Log a block and merge its keys in. The log must have room."""
    entry = leaders.logged
    store(leaders.log_measures, entry * BLOCK, measures)
    leaders.log_blocks[at(entry)] = block
    leaders.log_masks[at(entry)] = usable
    leaders.logged = entry + 1
    if leaders.use_long_keys:
        _merge_long_keys(leaders, records, entry)
    else:
        keys = keys_of(measures, usable, entry * BLOCK)
        store(leaders.short_keys, 0, merged(load(leaders.short_keys, 0, WIDTH), keys))


@inline
def logged_measures(leaders: Struct, entry: int) -> Lanes:
    return load(leaders.log_measures, entry * BLOCK, BLOCK)


@inline
def _merge_long_keys(leaders: Struct, records: Array, entry: int) -> None:
    block, usable = leaders.log_blocks[at(entry)], leaders.log_masks[at(entry)]
    measures = logged_measures(leaders, entry)
    if usable == ALL_LANES:
        block_records = load(records, block * BLOCK, BLOCK)
    else:  # the last block reaches past the end of `records`
        measures = choose(usable, measures, NO_LONG_KEY)
        block_records = load_some(records, block * BLOCK, usable, splat(np.uint32(0), BLOCK))
    keys = long_keys_of(measures, block_records, entry * BLOCK)
    store(leaders.long_keys, 0, merged(load(leaders.long_keys, 0, WIDTH), keys))


@inline
def leader_key(leaders: Struct, place: int) -> int:
    """The short key of the leader in a place from 0, whichever keys are in use."""
    if leaders.use_long_keys:
        return shortened(leaders.long_keys[at(long_lane(place))])
    return signed(leaders.short_keys[at(short_lane(place))])


@inline
def measure_of(leaders: Struct, key: int) -> float:
    return leaders.log_measures[at(key & TAG_MASK)]


@inline
def position_of(leaders: Struct, key: int) -> int:
    tag = key & TAG_MASK
    return leaders.log_blocks[at(tag // BLOCK)] * BLOCK + tag % BLOCK


@inline
def keys_collide(leaders: Struct, k: int) -> bool:
    """Whether any of the first k keys shares its high bits with the next. If none does, their order is true."""
    if k == WIDTH:  # the next key is not kept
        return True
    collide, previous = False, leader_key(leaders, 0) >> TAG_BITS
    for place in range(1, k + 1):
        high_bits = leader_key(leaders, place) >> TAG_BITS
        collide |= high_bits == previous
        previous = high_bits
    return collide


@inline
def order_ties(leaders: Struct, records: Array, k: int) -> bool:
    """Change to long keys, and return whether the first k are then the true best, in order.

    They are not if measures that collide without being equal were put in the wrong order.
    """
    out_of_line()
    if not leaders.use_long_keys:
        leaders.use_long_keys = True
        for entry in range(leaders.logged):
            _merge_long_keys(leaders, records, entry)
    last_key = leader_key(leaders, k - 1)
    if last_key >= NO_KEY:  # a damaged point's NaN
        return False
    last_measure = measure_of(leaders, last_key)

    ascending, previous, nearer_leaders = True, 0.0, 0
    for place in range(k):
        measure = measure_of(leaders, leader_key(leaders, place))
        ascending &= previous <= measure
        nearer_leaders += measure < last_measure
        previous = measure
    nearer_in_log = 0
    for entry in range(leaders.logged):
        nearer_in_log += count_bits(leaders.log_masks[at(entry)] & below(logged_measures(leaders, entry), last_measure))
    return ascending and nearer_leaders == nearer_in_log


@inline
def write_leaders(
    leaders: Struct, records: Array, k: int, unit: Unit, distances: Floats, found: Ints, start: int
) -> int:
    """Write the first k from `start` on. Returns their largest record."""
    largest = 0
    for place in range(k):
        key = leader_key(leaders, place)
        record = records[at(position_of(leaders, key))]
        distances[at(start + place)] = distance_of(measure_of(leaders, key), unit)
        found[at(start + place)] = record
        largest = max(largest, record)
    return largest
