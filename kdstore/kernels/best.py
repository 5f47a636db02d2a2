"""The collector of the k best: the textbook's bounded max-heap, in whichever of three forms is fastest for k.

The traversal needs only the heap's top, which is the bound. docs/kernels.md follows a query through each form.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints
from kdstore.base.shape import BLOCK
from kdstore.base.units import Unit
from kdstore.kernels.jit import Struct, at, inline, out_of_line, structure, with_methods
from kdstore.kernels.keys import NO_KEY, WIDTH, largest_measure
from kdstore.kernels.ladder import LADDER, LADDER_K, climb_ladder, reset_ladder
from kdstore.kernels.leaders import (
    LEADERS,
    LOG_BLOCKS,
    enter_block,
    keys_collide,
    leader_key,
    logged_measures,
    measure_of,
    order_ties,
    position_of,
    reset_leaders,
    write_leaders,
)
from kdstore.kernels.pool import (
    CUTOFF,
    POOL,
    Pool,
    add_block,
    cut_back_if_full,
    is_paging,
    note_last,
    reset_pool,
    sort_pool,
    tighten,
    write_pool,
)
from kdstore.kernels.ranking import precedes
from kdstore.kernels.tree import ALL_LANES, NO_RECORD, Tree, node_index
from kdstore.kernels.units import distance_of
from kdstore.kernels.vector import Lanes, at_most, below, choose, either, equal, least, load_some, lowest_bit, splat


class Form(IntEnum):
    SINGLE = 0  # k = 1: only the best point so far
    LEADERS = 1  # k up to 16; the pool takes over whatever the leaders cannot settle
    POOL = 2  # any larger k, and any later page of a long result; up to k = 128 the ladder helps it


# A query's first blocks are taken without a test against the bound: most hold a candidate, so the test would save
# little and often be mispredicted. Long keys cost more to merge, so with them fewer blocks are.
UNTESTED_BLOCKS = 8
UNTESTED_BLOCKS_WITH_LONG_KEYS = 2

NOWHERE = -1  # as a position
NEVER = -1  # as a number of blocks

BEST = structure(
    cutoff=CUTOFF,
    form=np.int64,
    position=np.int64,  # SINGLE: the best point's, or NOWHERE
    taken=np.int64,  # SINGLE and LEADERS: the blocks taken so far
    settled_at=np.int64,  # LEADERS: what `taken` was when they were last proven right, or NEVER
    leaders=LEADERS,
    ladder=LADDER,
    pool=POOL,
)


@with_methods
class Best(NamedTuple):
    """The methods are those of `traverse.Collector`."""

    state: Struct
    pool: Pool

    def bound(self) -> float:
        return self.state.cutoff.bound

    def offer(self, tree: Tree, block: int, measures: Lanes, usable: int) -> None:
        state = self.state
        if state.form == Form.POOL:
            _offer_to_pool(self, tree.records, block, measures, usable)
        elif _takes_untested(state) or usable & at_most(measures, state.cutoff.bound):
            if state.form == Form.SINGLE:
                _offer_to_single(state, tree.records, block, measures, usable)
            else:
                _offer_to_leaders(self, tree.records, block, measures, usable)
            state.taken += 1

    def children_to_visit(self, tree: Tree, norm: Any, query: Floats, height: int, node: int, children: int) -> int:
        """A later page leaves out the children that lie wholly within the earlier pages."""
        if is_paging(self.pool):
            farthest = norm.across_boxes(tree, query, node_index(tree, height, node))
            children &= ~below(farthest, self.pool.after[0])
        return children

    def wins_tie(self, tree: Tree, measure: float, record: int) -> bool:
        state, cutoff, pool = self.state, self.state.cutoff, self.pool.state
        if state.position != NOWHERE:
            return precedes(measure, record, cutoff.bound, tree.records[at(state.position)])
        first_cut_is_due = pool.sorted_count < cutoff.k <= pool.count
        if state.leaders.logged or first_cut_is_due:
            _settle(self, tree.records)
        return precedes(measure, record, cutoff.last_measure, cutoff.last_record)


@inline
def start_batch(best: Best) -> None:
    """Set the one thing that a query inherits from the query before it."""
    best.state.leaders.collided = False


@inline
def reset_best(best: Best, k: int, bound: float) -> None:
    """Make ready for a query that wants the k best of the points that measure at most `bound`."""
    state = best.state
    reset_pool(best.pool, k, bound)
    reset_leaders(state.leaders)
    state.position = NOWHERE
    state.taken = 0
    state.settled_at = NEVER
    if k > WIDTH or is_paging(best.pool):
        state.form = Form.POOL
        if _uses_ladder(best):
            reset_ladder(state.ladder, k)
    elif k == 1:
        state.form = Form.SINGLE
    else:
        state.form = Form.LEADERS


@inline
def write_best(best: Best, tree: Tree, unit: Unit, distances: Floats, found: Ints, start: int) -> tuple[int, int]:
    """Write the hits from `start` on, nearest first. Returns their number, and their largest record."""
    state = best.state
    if state.position != NOWHERE:
        record = tree.records[at(state.position)]
        distances[at(start)] = distance_of(state.cutoff.bound, unit)
        found[at(start)] = record
        return 1, int(record)
    if _leaders_are_plainly_right(state) or _settle(best, tree.records):
        k = state.cutoff.k
        return k, write_leaders(state.leaders, tree.records, k, unit, distances, found, start)
    return write_pool(best.pool, unit, distances, found, start)


@inline
def _takes_untested(state: Struct) -> bool:
    return state.taken < (UNTESTED_BLOCKS_WITH_LONG_KEYS if state.leaders.use_long_keys else UNTESTED_BLOCKS)


@inline
def _uses_ladder(best: Best) -> bool:
    """Not for a later page, as the ladder would count the points of the earlier ones."""
    return best.state.cutoff.k <= LADDER_K and not is_paging(best.pool)


@inline
def _offer_to_single(state: Struct, records: Array, block: int, measures: Lanes, usable: int) -> None:
    """The bound is the best point's measure. Only a tie, which is rare, takes a branch or reads a record."""
    if usable != ALL_LANES:
        measures = choose(usable, measures, np.inf)
    smallest, bound, holder = least(measures), state.cutoff.bound, state.position
    lanes, first = equal(measures, smallest), block * BLOCK
    improves = smallest < bound
    position = either(improves, first + lowest_bit(lanes), holder)

    several_lanes = lanes & (lanes - 1) != 0
    if (smallest == bound) | (improves & several_lanes):
        tied_records = load_some(records, first, lanes, splat(np.uint32(NO_RECORD), BLOCK))
        lowest = least(tied_records)
        wins = improves | (holder == NOWHERE) | (lowest < records[at(max(holder, 0))])
        position = either(wins, first + lowest_bit(equal(tied_records, lowest) & lanes), holder)
    state.position = position
    tighten(state.cutoff, smallest)


@inline
def _offer_to_leaders(best: Best, records: Array, block: int, measures: Lanes, usable: int) -> None:
    leaders, cutoff = best.state.leaders, best.state.cutoff
    if leaders.logged == LOG_BLOCKS:
        _move_log_to_pool(best, records)
        cut_back_if_full(best.pool)
    enter_block(leaders, records, block, measures, usable)
    tighten(cutoff, largest_measure(leader_key(leaders, cutoff.k - 1)))


@inline
def _offer_to_pool(best: Best, records: Array, block: int, measures: Lanes, usable: int) -> None:
    cutoff = best.state.cutoff
    within = usable & at_most(measures, cutoff.bound)
    if within:
        if _uses_ladder(best):
            tighten(cutoff, climb_ladder(best.state.ladder, cutoff.k, measures, within))
        add_block(best.pool, records, block, measures, within)
        cut_back_if_full(best.pool)


@inline
def _move_log_to_pool(best: Best, records: Array) -> None:
    """From here on the leaders' keys still give the bound, but their tags lead nowhere: the pool has the answer."""
    out_of_line()
    leaders = best.state.leaders
    for entry in range(leaders.logged):
        block, usable = leaders.log_blocks[at(entry)], leaders.log_masks[at(entry)]
        add_block(best.pool, records, block, logged_measures(leaders, entry), usable)
    leaders.logged = 0


@inline
def _leaders_are_complete(state: Struct) -> bool:
    """Whether the log still has every block taken, and there are k leaders, the last of them within the bound."""
    if state.leaders.logged == 0 or state.leaders.logged != state.taken:
        return False
    last_key = leader_key(state.leaders, state.cutoff.k - 1)
    return last_key < NO_KEY and measure_of(state.leaders, last_key) <= state.cutoff.bound


@inline
def _leaders_are_plainly_right(state: Struct) -> bool:
    """The usual end of a query, which needs no look at the low bits of any measure."""
    if not _leaders_are_complete(state):
        return False
    state.leaders.collided = keys_collide(state.leaders, state.cutoff.k)
    return not state.leaders.collided


@inline
def _settle(best: Best, records: Array) -> bool:
    """Find the exact best so far. Returns True if the leaders hold them, and False if the pool does, sorted."""
    out_of_line()
    state, leaders, cutoff = best.state, best.state.leaders, best.state.cutoff
    if state.settled_at == state.taken:
        return True
    if _leaders_are_complete(state) and order_ties(leaders, records, cutoff.k):
        last_key = leader_key(leaders, cutoff.k - 1)
        if measure_of(leaders, last_key) <= cutoff.bound:  # long keys may have put another point last
            note_last(cutoff, measure_of(leaders, last_key), records[at(position_of(leaders, last_key))])
            state.settled_at = state.taken
            return True
    _move_log_to_pool(best, records)
    sort_pool(best.pool)
    return False
