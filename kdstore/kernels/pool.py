"""The pool: the general form of the bounded heap, right for any k.

Candidates are appended in any order. When the pool is full it is cut back: sorted, and reduced to the best k. Only
then does it lower the bound. docs/kernels.md explains why that beats sifting each candidate into a binary heap.
"""

from typing import NamedTuple

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints
from kdstore.base.shape import BLOCK
from kdstore.base.units import Unit
from kdstore.kernels.jit import Struct, at, inline, out_of_line, structure
from kdstore.kernels.keys import WIDTH
from kdstore.kernels.ladder import LADDER_K
from kdstore.kernels.leaders import LOG_BLOCKS
from kdstore.kernels.ranking import Candidates, precedes, rank
from kdstore.kernels.units import write_distances
from kdstore.kernels.vector import Lanes, at_most, first_lanes, load, lowest_bit, store

# What a candidate has to beat. Every form of the heap keeps it up to date.
CUTOFF = structure(
    k=np.int64,
    bound=np.float64,  # no point that measures more is among the best k
    # The k-th best when it was last known exactly. It decides ties, which the bound alone cannot.
    last_measure=np.float64,
    last_record=np.float64,
)
POOL = structure(
    count=np.int64,
    sorted_count=np.int64,  # how many candidates the last cut left
    full_at=np.int64,  # the count that calls for a cut
    lanes=(np.float64, BLOCK),  # a block's measures, to be read one at a time
)
# The rows of Pool.lists. A cut sorts from the spare rows into the first two, and counts in the last.
MEASURES, RECORDS, SPARE_MEASURES, SPARE_RECORDS, BUCKETS = range(5)
LISTS = 5

NO_PAGE = (-1.0, -1.0)  # as `after`: every candidate counts


class Pool(NamedTuple):
    cutoff: Struct
    state: Struct
    lists: Floats  # (LISTS, room)
    after: tuple[float, float]  # for the next page of a long result: only candidates behind this (measure, record)


@inline
def _first_cut_at(k: int) -> int:
    """A small k has the leaders or the ladder to keep its bound tight, so its cuts can be rare."""
    return 4 * max(k, WIDTH) if k <= LADDER_K else k


def pool_room(k: int) -> int:
    """The length of the lists for any k up to this one: a full pool, a whole log on top, and a vector's overhang."""
    return max(2 * k, _first_cut_at(min(k, LADDER_K))) + (LOG_BLOCKS + 1) * BLOCK


@inline
def reset_pool(pool: Pool, k: int, bound: float) -> None:
    pool.cutoff.k = k
    pool.cutoff.bound = bound
    note_last(pool.cutoff, bound, np.inf)
    pool.state.count = 0
    pool.state.sorted_count = 0
    pool.state.full_at = _first_cut_at(k)


@inline
def is_paging(pool: Pool) -> bool:
    return pool.after[0] >= 0


@inline
def tighten(cutoff: Struct, bound: float) -> None:
    """Lower the bound. NaN, which stands for "not yet k candidates", leaves it as it is."""
    cutoff.bound = bound if bound < cutoff.bound else cutoff.bound


@inline
def note_last(cutoff: Struct, measure: float, record: float) -> None:
    cutoff.bound = measure
    cutoff.last_measure = measure
    cutoff.last_record = record


@inline
def add_candidate(pool: Pool, measure: float, record: int) -> None:
    pool.lists[MEASURES, at(pool.state.count)] = measure
    pool.lists[RECORDS, at(pool.state.count)] = record
    pool.state.count += 1


@inline
def add_block(pool: Pool, records: Array, block: int, measures: Lanes, mask: int) -> None:
    """Append those of a block's masked points that can still be among the best."""
    store(pool.state.lanes, 0, measures)
    mask &= at_most(measures, pool.cutoff.bound)
    count = pool.state.count  # in a register for the loop, which `add_candidate` would not allow
    while mask:
        lane = lowest_bit(mask)
        mask &= mask - 1
        measure, record = pool.state.lanes[at(lane)], records[at(block * BLOCK + lane)]
        if measure == pool.cutoff.last_measure and record > pool.cutoff.last_record:
            continue
        if not is_paging(pool) or precedes(pool.after[0], pool.after[1], measure, record):
            pool.lists[MEASURES, at(count)] = measure
            pool.lists[RECORDS, at(count)] = record
            count += 1
    pool.state.count = count


@inline
def cut_back(pool: Pool) -> None:
    """Sort the candidates that are within the bound, keep the best k, and renew the cutoff."""
    out_of_line()
    held = Candidates(pool.lists[MEASURES], pool.lists[RECORDS])
    spare = Candidates(pool.lists[SPARE_MEASURES], pool.lists[SPARE_RECORDS])
    k, bound, total = pool.cutoff.k, pool.cutoff.bound, pool.state.count
    within = 0
    for start in range(0, total, BLOCK):
        mask = at_most(load(held.measures, start, BLOCK), bound) & first_lanes(min(total - start, BLOCK))
        while mask:
            place = at(start + lowest_bit(mask))
            mask &= mask - 1
            spare.measures[at(within)] = held.measures[place]
            spare.records[at(within)] = held.records[place]
            within += 1
    kept = min(within, k)
    if kept:
        rank(spare, within, held, kept, pool.lists[BUCKETS].view(np.int64))
    pool.state.count = kept
    pool.state.sorted_count = kept
    if kept == k:
        note_last(pool.cutoff, held.measures[at(k - 1)], held.records[at(k - 1)])
        pool.state.full_at = max(pool.state.full_at, 2 * k)


@inline
def cut_back_if_full(pool: Pool) -> None:
    if pool.state.count >= pool.state.full_at:
        cut_back(pool)


@inline
def sort_pool(pool: Pool) -> None:
    if pool.state.sorted_count != pool.state.count:
        cut_back(pool)


@inline
def write_pool(pool: Pool, unit: Unit, distances: Floats, found: Ints, start: int) -> tuple[int, int]:
    """Write a sorted pool from `start` on. Returns the number of hits, and their largest record."""
    count, largest = pool.state.count, 0
    write_distances(pool.lists[MEASURES], count, unit, distances[start:])
    for place in range(count):
        record = int(pool.lists[RECORDS, at(place)])
        found[at(start + place)] = record
        largest = max(largest, record)
    return count, largest
