"""The search kernels: each runs the traversal for a stretch of a batch."""

from typing import NamedTuple

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints, aligned
from kdstore.base.interrupts import NEVER
from kdstore.base.limits import LARGEST_COORDINATE
from kdstore.base.pages import WORTH_MAPPING, Pages
from kdstore.base.shape import BLOCK, BLOCK_BITS
from kdstore.base.units import Unit
from kdstore.kernels.best import NO_PAGE, best_of, reset_best, write_best
from kdstore.kernels.filters import passing_lanes
from kdstore.kernels.jit import Struct, at, inline, kernel
from kdstore.kernels.memory import is_set, viewed_as
from kdstore.kernels.norms import Norm
from kdstore.kernels.order import visit_home, visit_query
from kdstore.kernels.pool import pool_words, pools_in
from kdstore.kernels.shells import Shells
from kdstore.kernels.tally import Tally
from kdstore.kernels.traverse import ENDLESS, FROM_ROOT, TEAM, TEAM_SIZE, traverse
from kdstore.kernels.tree import (
    Tree,
    block_range,
    node_index,
    node_positions,
    parent_of,
    place_in_parent,
    position_of,
    tree_at,
    usable_lanes,
)
from kdstore.kernels.units import UNBOUNDED
from kdstore.kernels.vector import LINE, prefetch

TEAM_WORDS = 2**16  # for a team's pools, which should stay in the cache
OUT_OF_RANGE, NO_SUCH_RECORD = -1, -2  # a kernel's result for a bad query, and for a damaged index
FETCHED_HITS = 64  # of an answer that is about to be written
NOTHING = -1.0  # as a bound
NO_INTS, NO_FLOATS = np.empty(0, np.int64), np.empty(0)

View = tuple[Array, Ints]  # a tree's handle, and the program of a filter that has no bitmaps in it


class Order(NamedTuple):
    """The order in which a batch is answered."""

    visits: Ints = NO_INTS  # for each turn, a query and its home leaf; empty to take the queries as they come
    start: int = FROM_ROOT  # or SCAN_ALL; FROM_HOME where there are visits
    scattered: bool = False  # whether the queries are out of their given order


class Wanted(NamedTuple):
    """What a search is to find."""

    unit: Unit  # of the distances; MEASURE for the measures themselves
    reach: float = UNBOUNDED  # the largest measure that counts
    reaches: Floats = NO_FLOATS  # (m,) to give each query its own instead
    offsets: Ints = NO_INTS  # (m + 1,) to give each query its own number of hits, in place of k
    most: int = 0  # the largest of those numbers
    after: tuple[float, float] = NO_PAGE  # only hits behind this (measure, record)


class Answers(NamedTuple):
    distances: Floats  # flat
    records: Ints
    offsets: Ints  # (m + 1,) where each query's hits go; empty for `width` each
    width: int


class Scratch(NamedTuple):
    """One thread's working memory."""

    teams: Array  # (1,) of TEAM
    memory: Floats  # for the pools
    interrupt: int = NEVER.address


def new_scratch(k: int) -> Scratch:
    """For any k up to this one."""
    words = max(pool_words(k, 1), TEAM_WORDS)
    memory = Pages(8 * words).data.view(np.float64) if 8 * words >= WORTH_MAPPING else aligned((words,), "f8")
    return Scratch(aligned((1,), TEAM), memory)


@inline
def in_range(points: Array) -> bool:
    fine = True
    for value in points.flat:
        fine &= abs(value) <= LARGEST_COORDINATE
    return fine


@kernel
def all_in_range(points: Array) -> bool:
    return in_range(points)


@inline
def assemble(team: Struct, points: Floats, order: Order, wanted: Wanted, start: int, stop: int) -> None:
    """Make the turns from start to stop a team, and start fetching the queries of the next."""
    team.size = stop - start
    for member in range(stop - start):
        visit = order.visits[at(start + member)] if len(order.visits) else start + member
        query = visit_query(visit)
        team.queries[at(member)] = query
        team.homes[at(member)] = visit_home(visit)
        team.reaches[at(member)] = wanted.reaches[at(query)] if len(wanted.reaches) else wanted.reach
        if order.scattered:
            coming = visit_query(order.visits[at(min(stop + member, len(order.visits) - 1))]) * points.shape[1]
            prefetch(points, coming)
            prefetch(points, coming + points.shape[1] - 1)


@inline
def answers_in(distances: Floats, records: Ints, offsets: Ints) -> Answers:
    """Both arrays are (m, k) or, with offsets, (1, hits)."""
    flat = viewed_as(distances, np.float64, distances.size), viewed_as(records, np.int64, records.size)
    return Answers(flat[0], flat[1], offsets, distances.shape[1])


@inline
def answer_span(answers: Answers, query: int) -> tuple[int, int]:
    """Where a query's hits go in the flat arrays."""
    if len(answers.offsets):
        return answers.offsets[at(query)], answers.offsets[at(query + 1)]
    return query * answers.width, (query + 1) * answers.width


@inline
def mark_missing(answers: Answers, tree: Tree, start: int, stop: int) -> None:
    for place in range(start, stop):
        answers.distances[at(place)] = np.inf
        answers.records[at(place)] = tree.size


@inline
def _start_fetching(answers: Answers, first: int, end: int) -> None:
    place = first
    while place < min(end, first + FETCHED_HITS) + LINE - 1:
        prefetch(answers.distances, min(place, end - 1))
        prefetch(answers.records, min(place, end - 1))
        place += LINE


@kernel
def find_nearest(
    task: tuple[Norm, Floats, Wanted, Floats, Ints],
    view: View,
    order: Order,
    start: int,
    stop: int,
    patience: int,
    scratch: Scratch,
) -> int:
    """Answer the turns from start to stop. Returns the blocks scanned, or a negative failure.

    It gives up once it has scanned `patience` blocks or is interrupted, and its answers then mean nothing.
    """
    (norm, points, wanted, distances, records), (handle, program) = task, view
    if not in_range(points[start:stop]):  # a bad query does no harm meanwhile, so each call checks its own share
        return OUT_OF_RANGE
    tree, answers = tree_at(handle, program), answers_in(distances, records, wanted.offsets)
    k = min(wanted.most if len(wanted.offsets) else answers.width, tree.size)
    size = min((len(scratch.memory) - pool_words(k, 0)) // (pool_words(k, 1) - pool_words(k, 0)), TEAM_SIZE)
    best = best_of(pools_in(scratch.memory, k, size, tree.size), k, wanted.after)
    team, scanned = scratch.teams[0], 0
    for turn in range(start, stop, size):
        assemble(team, points, order, wanted, turn, min(turn + size, stop))
        for member in range(team.size):
            first, end = answer_span(answers, team.queries[at(member)])
            if order.scattered:
                _start_fetching(answers, first, end)
            reach = team.reaches[at(member)] if first < end else NOTHING
            reset_best(best, member, max(min(end - first, tree.size), 1), reach)
        scanned += traverse(tree, points, norm, best, team, order.start, patience - scanned, scratch.interrupt)
        if scanned >= patience:
            break
        for member in range(team.size):
            first, end = answer_span(answers, team.queries[at(member)])
            hits, largest_record = write_best(best, member, wanted.unit, answers.distances, answers.records, first)
            if largest_record >= tree.size:
                return NO_SUCH_RECORD
            mark_missing(answers, tree, first + hits, end)
    return scanned


@kernel
def count_within(
    task: tuple[Norm, Floats, Wanted, Ints, Ints, tuple[int, int], bool],
    view: View,
    order: Order,
    start: int,
    stop: int,
    patience: int,
    scratch: Scratch,
) -> int:
    """Count each turn's points, and return as `find_nearest` does.

    If `listed` is not empty, it gets the hits in a window of records as far as it has room, and `counts` has one entry
    that all of them are added to. If the queries `are_own` points, in the tree's order, each counts only later ones.
    """
    (norm, points, wanted, counts, listed, window, are_own), (handle, program) = task, view
    tree, team, scanned = tree_at(handle, program), scratch.teams[0], 0
    is_box = points.shape[1] > tree.dimensions  # whose corners may be infinite
    if not is_box and not in_range(points[start:stop]):
        return OUT_OF_RANGE
    tally = Tally(
        team.reaches,
        team.queries,
        counts if len(listed) else team.counts[:],
        listed,
        window,
        are_own,
        patience < ENDLESS,
    )
    for turn in range(start, stop, TEAM_SIZE):
        assemble(team, points, order, wanted, turn, min(turn + TEAM_SIZE, stop))
        for member in range(team.size):
            team.counts[at(member)] = 0
        scanned += traverse(tree, points, norm, tally, team, order.start, patience - scanned, scratch.interrupt)
        if scanned >= patience:
            break
        for member in range(0 if len(listed) else team.size):
            counts[at(team.queries[at(member)])] = team.counts[at(member)]
    return scanned


@kernel
def sum_shells(
    task: tuple[Norm, Floats, Wanted, Floats, Floats, Floats, Floats],
    view: View,
    order: Order,
    start: int,
    stop: int,
    patience: int,
    scratch: Scratch,
) -> int:
    """Add each turn's points to the totals of some ascending bounds. Either array of weights is empty if all are 1."""
    (norm, points, wanted, bounds, query_weights, weights, totals), (handle, program) = task, view
    if not in_range(points[start:stop]):
        return OUT_OF_RANGE
    tree, team, scanned = tree_at(handle, program), scratch.teams[0], 0
    shells = Shells(bounds, totals, team.queries, query_weights, weights)
    for turn in range(start, stop, TEAM_SIZE):
        assemble(team, points, order, wanted, turn, min(turn + TEAM_SIZE, stop))
        scanned += traverse(tree, points, norm, shells, team, order.start, patience - scanned, scratch.interrupt)
        if scanned >= patience:
            break
    return scanned


@kernel
def to_offsets(counts: Ints, limit: int, offsets: Ints) -> int:
    """Where each query's hits start, if none has more than `limit`. Returns the most that one has."""
    total = most = 0
    for query in range(len(counts)):
        offsets[at(query)] = total
        count = min(counts[at(query)], limit)
        total, most = total + count, max(most, count)
    offsets[len(counts)] = total
    return most


@kernel
def mark_passing(handle: Array, program: Ints, passing: Array, interrupt: int, start: int, stop: int) -> None:
    """Fill some blocks of a filter's bitmap, unless interrupted."""
    tree = tree_at(handle, program)
    for block in range(start, stop):
        if is_set(interrupt):
            return
        passing[at(block)] = passing_lanes(tree.filter, tree.records, block, usable_lanes(tree, block, 0, tree.size))


@kernel
def mark_live(handle: Array, program: Ints, live: Array) -> None:
    """From a handle that has the points' bitmap, set the bit of each leaf with a passing point. All start as 0."""
    tree = tree_at(handle, program)
    for leaf in range(tree.leaves):
        start, stop = node_positions(tree, 0, leaf)
        first, end = block_range(start, stop)
        lanes = 0
        for block in range(first, end):
            lanes |= usable_lanes(tree, block, start, stop)
        live[at(parent_of(leaf))] |= (lanes != 0) << place_in_parent(leaf)


@kernel
def mark_records(
    handle: Array, program: Ints, locator: Array, shift: int, candidates: Ints, passing: Array, live: Array
) -> bool:
    """Fill both bitmaps, which start as 0, where only some records can pass. False if the locator is wrong."""
    tree = tree_at(handle, program)
    for record in candidates:
        position = position_of(tree.records, locator, shift, record) if 0 <= record < tree.size else -1
        if position < 0:
            return False
        block, node = position >> BLOCK_BITS, position // tree.leaf_size
        lane = passing_lanes(tree.filter, tree.records, block, 1 << (position & (BLOCK - 1)))
        passing[at(block)] |= lane
        for height in range(1, tree.height + 1 if lane else 1):
            live[at(node_index(tree, height, parent_of(node)))] |= 1 << place_in_parent(node)
            node = parent_of(node)
    return True
