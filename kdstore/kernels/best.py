"""The collector of the k best: a bounded max-heap whose upkeep is put off.

The traversal needs only the heap's top, the k-th best measure. Candidates are therefore appended as they
come and ordered later, in bulk. For k up to 16 a sorted vector keeps the top exact after every candidate;
above that it is renewed whenever the list fills. Sifting each candidate into a binary heap lost to both,
as most of its branches cannot be predicted.
"""

from typing import Any, NamedTuple

import numpy as np

from kdstore.arrays import Floats, Ints
from kdstore.kernels.jit import at, inline, outline, with_methods
from kdstore.kernels.ranking import FEW, Candidates, precedes, rank_few, rank_many
from kdstore.kernels.tree import Tree, node_index
from kdstore.kernels.units import distance_of
from kdstore.kernels.vector import (
    LANE_OF_RANK,
    SORTED_LANES,
    Lanes,
    below,
    choose,
    equal,
    insert_sorted,
    least,
    lesser,
    load,
    lowest_bit,
    store,
)
from kdstore.shape import BLOCK, FAN

# Best.state: the sorted vector, whose last lane is the bound; a block's measures; the k-th record, if known.
BOUND, OFFERED, LAST_RECORD = SORTED_LANES - 1, SORTED_LANES, SORTED_LANES + BLOCK
STATE_SIZE = LAST_RECORD + 8
# Best.counts: candidates held; how many of them are in order; the count at which to order them.
HELD, ORDERED, FULL = 0, 1, 2
COUNTS_SIZE = 4

# Row k: a sorted vector with room for k values. The lanes below them hold -inf, and never move.
EMPTY_TOPS = np.array(
    [
        [np.inf if LANE_OF_RANK.index(lane) >= SORTED_LANES - k else -np.inf for lane in range(SORTED_LANES)]
        for k in range(SORTED_LANES + 1)
    ]
)


@with_methods
class Best(NamedTuple):
    k: int
    after: tuple[float, float]  # only candidates behind this (measure, record) count; measure -1 for all
    state: Floats
    counts: Ints
    held: Candidates
    spare: Candidates
    buckets: Ints

    def bound(self) -> float:
        return self.state[BOUND]

    def offer(self, tree: Tree, block: int, measures: Lanes, mask: int) -> None:
        if self.after[0] >= 0:
            mask = lanes_after(self.after, tree, block, measures, mask)
        if self.k == 1:
            nearest = least(choose(mask, measures, np.inf))
            mask &= equal(measures, nearest)
            while mask:
                keep_one(self, nearest, float(tree.records[at(block * BLOCK + lowest_bit(mask))]))
                mask &= mask - 1
            return
        store(self.state, OFFERED, measures)
        top, count = load(self.state, 0, SORTED_LANES), self.counts[HELD]
        while mask:
            lane = lowest_bit(mask)
            mask &= mask - 1
            measure = self.state[at(OFFERED + lane)]
            self.held.measures[at(count)] = measure
            self.held.records[at(count)] = tree.records[at(block * BLOCK + lane)]
            count += 1
            if self.k <= SORTED_LANES:
                top = insert_sorted(top, measure)
        store(self.state, 0, top)
        self.counts[HELD] = count
        if count >= self.counts[FULL]:
            put_in_order(self)

    def settle_whole(self, tree: Tree, metric: Any, query: Floats, height: int, node: int, children: int) -> int:
        if self.after[0] >= 0:
            children &= ~below(metric.across_boxes(tree, query, node_index(tree, height, node)), self.after[0])
        return children & ((1 << FAN) - 1)

    def wins_tie(self, record: int) -> bool:
        if 1 < self.k <= SORTED_LANES and self.counts[HELD] >= self.k:
            put_in_order(self)
        return record < self.state[LAST_RECORD]


@inline
def room_for(k: int) -> int:
    """The length of each list of candidates."""
    return 2 * k + FEW + 3 * BLOCK


@inline
def new_best(k: int, room: int, after: tuple[float, float], floats: Floats, ints: Ints) -> Best:
    """Lay a collector over STATE_SIZE + 4 * room floats and COUNTS_SIZE + room integers."""
    lists = floats[STATE_SIZE:]
    held, spare = Candidates(lists, lists[room:]), Candidates(lists[2 * room :], lists[3 * room :])
    return Best(k, after, floats, ints, held, spare, ints[COUNTS_SIZE:])


@inline
def reset(best: Best, bound: float) -> None:
    store(best.state, 0, lesser(load(EMPTY_TOPS, min(best.k, SORTED_LANES) * SORTED_LANES, SORTED_LANES), bound))
    best.state[LAST_RECORD] = np.inf
    best.counts[HELD] = best.counts[ORDERED] = 0
    best.counts[FULL] = FEW + BLOCK if best.k <= SORTED_LANES else best.k


@inline
def append(best: Best, measure: float, record: int) -> None:
    """Add one candidate, and leave the bound until the list is next put in order."""
    count = best.counts[HELD]
    best.held.measures[at(count)], best.held.records[at(count)], best.counts[HELD] = measure, record, count + 1
    if count + 1 >= best.counts[FULL]:
        put_in_order(best)


@inline
def keep_one(best: Best, measure: float, record: float) -> None:
    if precedes(measure, record, best.state[BOUND], best.state[LAST_RECORD]):
        best.state[BOUND] = best.held.measures[0] = measure
        best.state[LAST_RECORD] = best.held.records[0] = record
        best.counts[HELD] = best.counts[ORDERED] = 1


@inline
def lanes_after(after: tuple[float, float], tree: Tree, block: int, measures: Lanes, mask: int) -> int:
    mask &= ~below(measures, after[0])
    tied = mask & equal(measures, after[0])
    while tied:
        lane = lowest_bit(tied)
        tied &= tied - 1
        if tree.records[at(block * BLOCK + lane)] <= after[1]:
            mask &= ~(1 << lane)
    return mask


@inline
def put_in_order(best: Best) -> None:
    if best.counts[ORDERED] != best.counts[HELD]:
        _put_in_order(best.k, best.state, best.counts, best.held, best.spare, best.buckets)


@outline
def _put_in_order(k: int, state: Floats, counts: Ints, held: Candidates, spare: Candidates, buckets: Ints) -> None:
    """Sort the candidates, keep the best k, and renew the bound."""
    count, bound = 0, state[BOUND]
    for index in range(counts[HELD]):
        measure = held.measures[at(index)]
        spare.measures[at(count)], spare.records[at(count)] = measure, held.records[at(index)]
        count += measure <= bound
    if count <= FEW:
        rank_few(spare, count, held)
    else:
        rank_many(spare, count, held, min(count, k), buckets)
    counts[HELD] = counts[ORDERED] = min(count, k)
    if count >= k:
        state[BOUND], state[LAST_RECORD] = held.measures[at(k - 1)], held.records[at(k - 1)]
        counts[FULL] = max(counts[FULL], 2 * k)


@inline
def write_out(best: Best, unit: float, missing: int, distances: Floats, records: Ints, start: int, stop: int) -> bool:
    """Write the answer between two places, with missing neighbours last. False if a record is impossible."""
    put_in_order(best)
    sound = True
    for rank in range(stop - start):
        if rank < best.counts[HELD]:
            distances[at(start + rank)] = distance_of(best.held.measures[at(rank)], unit)
            records[at(start + rank)] = record = int(best.held.records[at(rank)])
            sound &= record < missing
        else:
            distances[at(start + rank)], records[at(start + rank)] = np.inf, missing
    return sound
