"""The collector of the k best: the textbook's bounded max-heap, in whichever of three forms is fastest for k.

The traversal needs only the heap's top, which is the bound. docs/kernels.md follows a query through each form.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from kdstore.base.arrays import Floats, Ints
from kdstore.base.shape import BLOCK
from kdstore.base.units import Unit
from kdstore.kernels.jit import Struct, at, inline, out_of_line, signed, with_methods
from kdstore.kernels.keys import descending, keys_of, measure_range
from kdstore.kernels.leaders import LEADERS_K, leader, merge_keys, reset_leaders
from kdstore.kernels.pool import (
    Pools,
    add_lanes,
    capacity_for,
    count_before,
    cut_back,
    note_last,
    offer_to_pool,
    reset_pool,
    write_pool,
)
from kdstore.kernels.ranking import lanes_before, precedes
from kdstore.kernels.tree import ALL_LANES, NO_RECORD, Tree, node_index, records_in
from kdstore.kernels.units import distance_of
from kdstore.kernels.vector import (
    Lanes,
    at_most,
    below,
    choose,
    count_bits,
    either,
    equal,
    least,
    load,
    lowest_bit,
    splat,
    store,
    take_lowest,
)

PACKED_FROM = 32  # for a smaller k, the leaders' pool takes whole blocks
NO_PAGE = (-1.0, -1.0)  # as `after`: every candidate counts


class Form(IntEnum):
    SINGLE = 0  # k = 1: only the best point so far
    LEADERS = 1  # k up to LEADERS_K: candidates go into the pool, and their keys into the leaders
    POOL = 2  # any larger k, and any later page of a long result


@with_methods
class Best(NamedTuple):
    """The methods are those of `traverse.Collector`."""

    form: Form
    pools: Pools
    tag_mask: int  # of the leaders' keys
    after: tuple[float, float]  # for the next page of a long result: only candidates behind this (measure, record)

    def bound(self, member: int) -> float:
        return self.pools.states[at(member)].bound

    def offer(self, tree: Tree, member: int, block: int, measures: Lanes) -> bool:
        if self.form == Form.SINGLE:
            _offer_to_single(self.pools.states[at(member)], tree, block, measures)
        elif self.form == Form.LEADERS:
            return _offer_to_leaders(self, member, measures, records_in(tree, block))
        else:
            records, lanes = records_in(tree, block), ALL_LANES
            if self.after[0] >= 0:
                lanes &= ~lanes_before(measures, records, self.after[0], int(self.after[1]) + 1)
            offer_to_pool(self.pools, member, measures, records, lanes)
        return False

    def digest(self, members: int) -> None:
        """Show their leaders the next sixteen candidates. Two short loops overlap better than one long one."""
        pools, sorting = self.pools, members
        while sorting:
            member, sorting = take_lowest(sorting)
            pool = pools.states[at(member)]
            measures = load(pools.measures, member * pools.room + pool.keyed, BLOCK)
            store(pool.coming, 0, descending(keys_of(measures, pool.keyed, self.tag_mask)))
            pool.keyed += BLOCK
        while members:
            member, members = take_lowest(members)
            pool = pools.states[at(member)]
            merge_keys(pool.leaders, pool.k, load(pool.coming, 0, BLOCK))
            low, high = measure_range(leader(pool.leaders, pool.k - 1), self.tag_mask)
            pool.ties_from = low if low < pool.ties_from else pool.ties_from
            pool.bound = high if high < pool.bound else pool.bound

    def children_to_visit(
        self, tree: Tree, norm: Any, member: int, query: Floats, height: int, node: int, children: int
    ) -> int:
        """A later page leaves out the children that lie wholly within the earlier pages."""
        if self.after[0] >= 0:
            children &= ~below(norm.across_boxes(tree, query, node_index(tree, height, node)), self.after[0])
        return children

    def may_tie(self, member: int, measure: float) -> bool:
        return measure >= self.pools.states[at(member)].ties_from

    def wins_tie(self, member: int, measure: float, record: int) -> bool:
        pool = self.pools.states[at(member)]
        may_win = precedes(measure, record, pool.last_measure, pool.last_record)
        if may_win and self.form == Form.LEADERS and count_before(self.pools, member, measure, record) >= pool.k:
            pool.bound = pool.last_measure = measure
            pool.last_record = record
            return False
        return may_win


@inline
def best_of(pools: Pools, k: int, after: tuple[float, float]) -> Best:
    """For any k up to this one."""
    form = Form.POOL if k > LEADERS_K or after[0] >= 0 else Form.LEADERS if k > 1 else Form.SINGLE
    return Best(form, pools, capacity_for(k) - 1, after)


@inline
def reset_best(best: Best, member: int, k: int, bound: float) -> None:
    pool = best.pools.states[at(member)]
    reset_pool(pool, k, bound)
    if best.form == Form.LEADERS:
        reset_leaders(pool.leaders, k)


@inline
def write_best(best: Best, member: int, unit: Unit, distances: Floats, found: Ints, start: int) -> tuple[int, int]:
    """Write the hits from `start` on, nearest first. Returns their number, and their largest record."""
    pool = best.pools.states[at(member)]
    if best.form == Form.SINGLE and pool.count:
        distances[at(start)] = distance_of(pool.last_measure, unit)
        found[at(start)] = pool.last_record
        return 1, pool.last_record
    if best.form == Form.LEADERS:
        largest = _write_leaders(best, member, unit, distances, found, start)
        if largest >= 0:
            return pool.k, largest
    return write_pool(best.pools, member, unit, distances, found, start)


@inline
def _offer_to_single(pool: Struct, tree: Tree, block: int, measures: Lanes) -> None:
    """The block's best is at least as near as the best so far, which is the bound."""
    smallest = least(measures)
    lanes = equal(measures, smallest)
    if count_bits(lanes) == 1:
        record = signed(tree.records[at(block * BLOCK + lowest_bit(lanes))])
    else:
        record = signed(least(choose(lanes, records_in(tree, block), NO_RECORD)))
    note_last(pool, smallest, either(smallest < pool.last_measure, record, min(record, pool.last_record)))
    pool.count = 1


@inline
def _offer_to_leaders(best: Best, member: int, measures: Lanes, records: Lanes) -> bool:
    """Returns whether sixteen candidates wait. With many rungs a merge costs more than packing does."""
    pools, pool = best.pools, best.pools.states[at(member)]
    if pool.count + 2 * BLOCK > best.tag_mask:
        _make_room(best, member)
    if pool.k < PACKED_FROM:
        store(pools.measures, member * pools.room + pool.count, measures)
        store(pools.records, member * pools.room + pool.count, records)
        pool.count += BLOCK
    else:
        add_lanes(pools, member, measures, records, at_most(measures, pool.bound))
    return pool.count >= pool.keyed + BLOCK


@inline
def _catch_up(best: Best, member: int) -> None:
    """Show the leaders all candidates, and fill the last sixteen up with inf."""
    out_of_line()
    pools, pool = best.pools, best.pools.states[at(member)]
    store(pools.measures, member * pools.room + pool.count, splat(np.inf, BLOCK))
    while pool.keyed < pool.count:
        best.digest(1 << member)
    pool.count = pool.keyed


@inline
def _make_room(best: Best, member: int) -> None:
    """A cut moves the candidates, so their keys need new tags."""
    out_of_line()
    pool = best.pools.states[at(member)]
    cut_back(best.pools, member)
    reset_leaders(pool.leaders, pool.k)
    pool.keyed = 0
    _catch_up(best, member)


@inline
def _write_leaders(best: Best, member: int, unit: Unit, distances: Floats, found: Ints, start: int) -> int:
    """Returns the largest record, or -1 if the keys do not prove that these are the k best, in order."""
    pools, pool = best.pools, best.pools.states[at(member)]
    if pool.keyed < pool.count:
        _catch_up(best, member)
    leaders, k, tag_mask = pool.leaders, pool.k, best.tag_mask
    if leader(leaders, k - 1) | tag_mask >= leader(leaders, k):  # the next may be better, or there are fewer than k
        return -1
    largest, last_measure = 0, -1.0
    for place in range(k):
        held = at(member * pools.room + (leader(leaders, place) & tag_mask))
        measure, record = pools.measures[held], pools.records[held]
        if measure <= last_measure:
            return -1
        distances[at(start + place)] = distance_of(measure, unit)
        found[at(start + place)] = record
        largest, last_measure = max(largest, record), measure
    return largest if last_measure <= pool.bound else -1
