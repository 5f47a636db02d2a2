"""The collector of the k best: a bounded max-heap whose upkeep is put off.

The traversal needs only the heap's top, the k-th best measure, and sifting each candidate into a binary
heap spends its time on branches that cannot be predicted. So the heap takes three forms:

- k = 1: the best so far.
- k up to 16: a sorted vector, the `Leaders`.
- Otherwise, and for whatever the leaders cannot settle: a list, cut back to the best k whenever it fills.
  Up to k = 128, the leaders' keys keep the bound tight in between.
"""

from typing import Any, NamedTuple

import numpy as np

from kdstore.arrays import Array, Floats, Ints
from kdstore.kernels import leaders as lead
from kdstore.kernels.jit import at, inline, out_of_line, with_methods
from kdstore.kernels.keys import NO_KEY, TOP, measure_limit
from kdstore.kernels.leaders import LADDER, LEADER_FLOATS, LEADER_INTS, LOG, LOGGED, LONG, TIED, Leaders
from kdstore.kernels.ranking import Candidates, precedes, rank
from kdstore.kernels.tree import ALL_LANES, NO_RECORD, Tree, node_index
from kdstore.kernels.units import distance_of, write_distances
from kdstore.kernels.vector import (
    Lanes,
    at_most,
    below,
    choose,
    either,
    equal,
    least,
    load,
    load_some,
    lowest_bit,
    splat,
    store,
)
from kdstore.shape import BLOCK

EAGER_BLOCKS = 8  # so many are taken untested: early on, most hold a candidate, and a test would often mispredict
EAGER_TIED = 2

# After the leaders' floats: the bound; the k-th best (measure, record) when last known; two lists.
BOUND, LAST, LAST_RECORD = range(LEADER_FLOATS, LEADER_FLOATS + 3)
FLOATS_SIZE = LEADER_FLOATS + 8
# After the leaders' integers: k; blocks taken, and how many had been when the leaders were last found right;
# for k = 1, the best's position; the list's length, how much of it is in order, and the length that is full.
K, TAKEN, CHECKED, POSITION, HELD, ORDERED, FULL = range(LEADER_INTS, LEADER_INTS + 7)
INTS_SIZE = LEADER_INTS + 8


@with_methods
class Best(NamedTuple):
    floats: Floats
    ints: Ints
    leaders: Leaders
    room: int  # in each list
    after: tuple[float, float]  # only candidates behind this (measure, record) count; measure -1 for all

    def bound(self) -> float:
        return self.floats[BOUND]

    def offer(self, tree: Tree, block: int, measures: Lanes, usable: int) -> None:
        k = self.ints[K]
        if k > TOP or self.after[0] >= 0:
            mask = usable & at_most(measures, self.floats[BOUND])
            if mask:
                if k <= LADDER and self.after[0] < 0:
                    tighten(self, lead.climb(self.leaders, k, measures, mask))
                    mask &= at_most(measures, self.floats[BOUND])
                store(self.floats, LOG, measures)
                list_lanes(self, tree.records, block, LOG, mask)
                cut_back_if_full(self)
        elif self.ints[TAKEN] < (EAGER_TIED if self.ints[LONG] else EAGER_BLOCKS) or usable & at_most(
            measures, self.floats[BOUND]
        ):
            if k == 1:
                limit = keep_nearest(self, tree.records, block, measures, usable)
            else:
                if self.ints[LOGGED] == lead.LOG_BLOCKS:
                    empty_log(self, tree.records)
                    cut_back_if_full(self)
                lead.enter(self.leaders, tree.records, block, measures, usable)
                limit = measure_limit(lead.key_at(self.leaders, k - 1))
            tighten(self, limit)
            self.ints[TAKEN] += 1

    def settle_whole(self, tree: Tree, metric: Any, query: Floats, height: int, node: int, children: int) -> int:
        if self.after[0] >= 0:
            children &= ~below(metric.across_boxes(tree, query, node_index(tree, height, node)), self.after[0])
        return children

    def wins_tie(self, tree: Tree, measure: float, record: int) -> bool:
        if self.ints[POSITION] >= 0:
            return precedes(measure, record, self.floats[BOUND], tree.records[at(self.ints[POSITION])])
        if self.ints[LOGGED] or self.ints[ORDERED] < self.ints[K] <= self.ints[HELD]:
            settle(self, tree.records)
        return precedes(measure, record, self.floats[LAST], self.floats[LAST_RECORD])


@inline
def room_for(k: int) -> int:
    """A full list, a whole log on top, and a vector's overhang."""
    return max(2 * k, 4 * min(max(k, TOP), LADDER)) + (lead.LOG_BLOCKS + 1) * BLOCK


@inline
def new_best(room: int, after: tuple[float, float], floats: Floats, ints: Ints) -> Best:
    """Lay a collector over FLOATS_SIZE + 4 * room floats and INTS_SIZE + room integers."""
    return Best(floats, ints, Leaders(floats, ints, ints[: LADDER // 2].view(np.uint32)), room, after)


@inline
def reset(best: Best, k: int, bound: float) -> None:
    lead.clear(best.leaders, k)
    best.floats[BOUND] = best.floats[LAST] = bound
    best.floats[LAST_RECORD] = np.inf
    best.ints[HELD] = best.ints[ORDERED] = best.ints[TAKEN] = 0
    best.ints[CHECKED] = best.ints[POSITION] = -1
    best.ints[K], best.ints[FULL] = k, 4 * max(k, TOP) if k <= LADDER else k


@inline
def tighten(best: Best, limit: float) -> None:
    best.floats[BOUND] = limit if limit < best.floats[BOUND] else best.floats[BOUND]  # not min: it may be NaN


@inline
def keep_nearest(best: Best, records: Array, block: int, measures: Lanes, usable: int) -> float:
    if usable != ALL_LANES:
        measures = choose(usable, measures, np.inf)
    nearest, bound, before = least(measures), best.floats[BOUND], best.ints[POSITION]
    mask, first = equal(measures, nearest), block * BLOCK
    position = either(nearest < bound, first + lowest_bit(mask), before)
    if (nearest == bound) | ((nearest < bound) & (mask & (mask - 1) != 0)):
        tied = load_some(records, first, mask, splat(np.uint32(NO_RECORD), BLOCK))
        lowest = least(tied)
        wins = (nearest < bound) | (before < 0) | (lowest < records[at(max(before, 0))])
        position = either(wins, first + lowest_bit(equal(tied, lowest) & mask), before)
    best.ints[POSITION] = position
    return nearest


@inline
def append(best: Best, count: int, measure: float, record: int) -> int:
    """Add a candidate to a list of `count`. Returns the new count."""
    best.floats[at(FLOATS_SIZE + count)], best.floats[at(FLOATS_SIZE + best.room + count)] = measure, record
    return count + 1


@inline
def list_lanes(best: Best, records: Array, block: int, logged_at: int, mask: int) -> None:
    count = best.ints[HELD]
    while mask:
        lane = lowest_bit(mask)
        mask &= mask - 1
        measure, record = best.floats[at(logged_at + lane)], records[at(block * BLOCK + lane)]
        if measure == best.floats[LAST] and record > best.floats[LAST_RECORD]:
            continue
        if best.after[0] < 0 or precedes(best.after[0], best.after[1], measure, record):
            count = append(best, count, measure, record)
    best.ints[HELD] = count


@inline
def empty_log(best: Best, records: Array) -> None:
    """Move the log's candidates to the list. The leaders' keys go on giving the bound, but not the answer."""
    out_of_line()
    for slot in range(best.ints[LOGGED]):
        start = LOG + slot * BLOCK
        mask = best.ints[at(lead.MASKS + slot)] & at_most(load(best.floats, start, BLOCK), best.floats[BOUND])
        list_lanes(best, records, best.ints[at(lead.BLOCKS + slot)], start, mask)
    best.ints[LOGGED] = 0


@inline
def cut_back(best: Best) -> None:
    """Sort the list, keep the best k, and renew the bound."""
    out_of_line()
    floats, ints, lists, room = best.floats, best.ints, best.floats[FLOATS_SIZE:], best.room
    held, spare = Candidates(lists, lists[room:]), Candidates(lists[2 * room :], lists[3 * room :])
    k, count, bound = ints[K], 0, floats[BOUND]
    for start in range(0, ints[HELD], BLOCK):
        mask = at_most(load(held.measures, start, BLOCK), bound) & ((1 << min(ints[HELD] - start, BLOCK)) - 1)
        while mask:
            index = at(start + lowest_bit(mask))
            spare.measures[at(count)], spare.records[at(count)] = held.measures[index], held.records[index]
            count, mask = count + 1, mask & (mask - 1)
    if count:
        rank(spare, count, held, min(count, k), ints[INTS_SIZE:])
    ints[HELD] = ints[ORDERED] = min(count, k)
    if count >= k:
        floats[BOUND] = floats[LAST] = held.measures[at(k - 1)]
        floats[LAST_RECORD], ints[FULL] = held.records[at(k - 1)], max(ints[FULL], 2 * k)


@inline
def cut_back_if_full(best: Best) -> None:
    if best.ints[HELD] >= best.ints[FULL]:
        cut_back(best)


@inline
def leaders_fill(best: Best) -> bool:
    """Whether there are k leaders, all still in the log, and the last within the bound."""
    if not 0 < best.ints[LOGGED] == best.ints[TAKEN]:
        return False
    key = lead.key_at(best.leaders, best.ints[K] - 1)
    return key < NO_KEY and lead.measure_of(best.leaders, key) <= best.floats[BOUND]


@inline
def settle(best: Best, records: Array) -> bool:
    """Find the exact best so far. Returns True if the leaders hold them, and False if the list does."""
    out_of_line()
    if best.ints[CHECKED] == best.ints[TAKEN]:
        return True
    if leaders_fill(best) and lead.order_ties(best.leaders, records, best.ints[K]):
        key = lead.key_at(best.leaders, best.ints[K] - 1)
        if lead.measure_of(best.leaders, key) <= best.floats[BOUND]:
            best.floats[BOUND] = best.floats[LAST] = lead.measure_of(best.leaders, key)
            best.floats[LAST_RECORD] = records[at(lead.position_of(best.leaders, key))]
            best.ints[CHECKED] = best.ints[TAKEN]
            return True
    empty_log(best, records)
    if best.ints[ORDERED] != best.ints[HELD]:
        cut_back(best)
    return False


@inline
def write_out(best: Best, tree: Tree, unit: float, distances: Floats, records: Ints, start: int, stop: int) -> bool:
    """Write the answer between two places, with missing neighbours last. False if a record is impossible."""
    count, largest = best.ints[K], 0
    if best.ints[POSITION] >= 0:
        largest = tree.records[at(best.ints[POSITION])]
        distances[at(start)], records[at(start)] = distance_of(best.floats[BOUND], unit), largest
    else:
        hopeful, apart = not best.ints[LONG] and count < TOP and leaders_fill(best), False
        while not apart and (hopeful or settle(best, tree.records)):
            apart, largest = lead.write_out(best.leaders, tree.records, count, unit, distances, records, start)
            best.ints[TIED], apart, hopeful = not apart, apart or not hopeful, False
        if not apart:
            count, largest = best.ints[HELD], 0
            write_distances(best.floats[FLOATS_SIZE:], count, unit, distances[start:])
            for place in range(count):
                records[at(start + place)] = record = int(best.floats[at(FLOATS_SIZE + best.room + place)])
                largest = max(largest, record)
    for place in range(start + count, stop):
        distances[at(place)], records[at(place)] = np.inf, tree.size
    return largest < tree.size
