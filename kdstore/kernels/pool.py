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
from kdstore.kernels.leaders import LEADERS, LEADERS_K
from kdstore.kernels.memory import viewed_as
from kdstore.kernels.ranking import BUCKET_SIZE, FEW, Candidates, Workspace, lanes_before, rank
from kdstore.kernels.tree import NO_RECORD
from kdstore.kernels.units import write_distances
from kdstore.kernels.vector import Lanes, at_most, count_bits, first_lanes, highest_bit, load, store_packed

POOL = structure(
    k=np.int64,
    bound=np.float64,  # no point that measures more is among the best k
    # Nor is one that comes after this. It decides ties, which the bound alone cannot.
    last_measure=np.float64,
    last_record=np.int64,
    ties_from=np.float64,  # the k-th best so far measures at least this
    count=np.int64,
    sorted_count=np.int64,  # how many candidates the last cut left
    keyed=np.int64,  # how many the leaders have seen
    coming=(np.uint32, BLOCK),  # the keys that the leaders are about to see
    leaders=LEADERS,
)
POOL_WORDS = POOL.itemsize // 8


class Pools(NamedTuple):
    """One pool for each of several queries."""

    states: Array  # of POOL
    measures: Floats  # flat, with `room` for each pool
    records: Array
    room: int
    work: Workspace


@inline
def capacity_for(k: int) -> int:
    """The count at which a pool is full. Beside leaders, each place is a tag."""
    if k > LEADERS_K:
        return (k // BLOCK + 1) * 2 * BLOCK
    return 256 if k < BLOCK else 512


@inline
def _room_for(k: int) -> int:
    """With a block that overfills the pool, and a vector's overhang."""
    return capacity_for(k) + 3 * BLOCK


@inline
def pool_words(k: int, count: int) -> int:
    """The memory that so many pools need, in units of 8 bytes."""
    room = _room_for(k)
    return count * POOL_WORDS + (count + 1) * (room + room // 2) + min(room, FEW) + room // BUCKET_SIZE


@inline
def pools_in(memory: Floats, k: int, count: int, points: int) -> Pools:
    """Lay out pools for any k up to this one. The workspace has the place of one more."""
    room = _room_for(k)
    held, measures = count * room, memory[count * POOL_WORDS :]
    records = viewed_as(measures[held + room :], np.uint32, held + room)
    keys = measures[(held + room) * 3 // 2 :]
    work = Workspace(Candidates(measures[held:], records[held:]), keys, keys[min(room, FEW) :], highest_bit(points) + 1)
    return Pools(viewed_as(memory, POOL, count), measures, records, room, work)


@inline
def candidates_of(pools: Pools, member: int) -> Candidates:
    return Candidates(pools.measures[member * pools.room :], pools.records[member * pools.room :])


@inline
def reset_pool(pool: Struct, k: int, bound: float) -> None:
    """Make ready for a query that wants the k best of the points that measure at most `bound`."""
    pool.k = k
    note_last(pool, bound, NO_RECORD)
    pool.count = 0
    pool.sorted_count = 0
    pool.keyed = 0


@inline
def note_last(pool: Struct, measure: float, record: int) -> None:
    pool.bound = measure
    pool.ties_from = measure
    pool.last_measure = measure
    pool.last_record = record


@inline
def add_lanes(pools: Pools, member: int, measures: Lanes, records: Lanes, lanes: int) -> None:
    """Append the masked points."""
    pool = pools.states[at(member)]
    store_packed(pools.measures, member * pools.room + pool.count, measures, lanes)
    store_packed(pools.records, member * pools.room + pool.count, records, lanes)
    pool.count += count_bits(lanes)


@inline
def offer_to_pool(pools: Pools, member: int, measures: Lanes, records: Lanes, lanes: int) -> None:
    """Add those of the masked points that can still be among the best, and cut the pool back once k more have come."""
    pool = pools.states[at(member)]
    lanes &= lanes_before(measures, records, pool.last_measure, pool.last_record)
    add_lanes(pools, member, measures, records, lanes)
    if pool.count >= pool.sorted_count + pool.k:
        cut_back(pools, member)


@inline
def cut_back(pools: Pools, member: int) -> None:
    """Sort the candidates that are within the bound, keep the best k, and note the last of them."""
    out_of_line()
    pool, held, spare = pools.states[at(member)], candidates_of(pools, member), pools.work.spare
    k, bound, total, within = pool.k, pool.bound, pool.count, 0
    for start in range(0, total, BLOCK):
        measures = load(held.measures, start, BLOCK)
        lanes = at_most(measures, bound) & first_lanes(min(total - start, BLOCK))
        store_packed(spare.measures, within, measures, lanes)
        store_packed(spare.records, within, load(held.records, start, BLOCK), lanes)
        within += count_bits(lanes)
    kept = min(within, k)
    if kept:
        rank(pools.work, within, held, kept)
    pool.count = kept
    pool.sorted_count = kept
    if kept == k:
        note_last(pool, held.measures[at(k - 1)], held.records[at(k - 1)])


@inline
def count_before(pools: Pools, member: int, measure: float, record: int) -> int:
    """How many of a pool's candidates precede (measure, record)."""
    first, total, count = member * pools.room, pools.states[at(member)].count, 0
    for start in range(0, total, BLOCK):
        measures, records = load(pools.measures, first + start, BLOCK), load(pools.records, first + start, BLOCK)
        count += count_bits(lanes_before(measures, records, measure, record) & first_lanes(min(total - start, BLOCK)))
    return count


@inline
def write_pool(pools: Pools, member: int, unit: Unit, distances: Floats, found: Ints, start: int) -> tuple[int, int]:
    """Write the best from `start` on, nearest first. Returns their number, and their largest record."""
    out_of_line()
    pool, held, largest = pools.states[at(member)], candidates_of(pools, member), 0
    if pool.sorted_count != pool.count:
        cut_back(pools, member)
    write_distances(held.measures, pool.count, unit, distances[start:])
    for place in range(pool.count):
        found[at(start + place)] = held.records[at(place)]
        largest = max(largest, held.records[at(place)])
    return pool.count, largest
