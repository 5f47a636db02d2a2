"""The search kernels: each runs the traversal for a stretch of a batch."""

from typing import NamedTuple

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints
from kdstore.base.interrupts import NEVER
from kdstore.base.limits import LARGEST_COORDINATE
from kdstore.base.shape import BLOCK, BLOCK_BITS
from kdstore.base.units import Unit
from kdstore.kernels.best import BEST, Best, reset_best, start_batch, write_best
from kdstore.kernels.filters import passing_lanes
from kdstore.kernels.jit import at, inline, kernel
from kdstore.kernels.memory import is_set, viewed_as
from kdstore.kernels.norms import Norm
from kdstore.kernels.order import visit_home, visit_query
from kdstore.kernels.pool import LISTS, NO_PAGE, Pool, pool_room
from kdstore.kernels.shells import Shells
from kdstore.kernels.tally import Tally
from kdstore.kernels.traverse import ENDLESS, FROM_ROOT, HEIGHTS, WAITING, traverse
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
from kdstore.kernels.vector import prefetch

AHEAD = 6  # turns between a prefetch and its use
OUT_OF_RANGE, NO_SUCH_RECORD = -1, -2  # a kernel's result for a bad query, and for a damaged index
NO_INTS, NO_FLOATS = np.empty(0, np.int64), np.empty(0)

View = tuple[Array, Ints]  # a tree's handle, and the program of a filter that has no bitmaps in it


class Order(NamedTuple):
    """The order in which a batch is answered."""

    visits: Ints = NO_INTS  # for each turn, a query and its home leaf; empty to take the queries as they come
    by_turn: bool = False  # whether the answers are written in the order of the turns too
    home: int = FROM_ROOT  # or SCAN_ALL, where there are no visits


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

    stack: Array
    states: Array  # (1,) of BEST
    lists: Floats  # the pool's
    interrupt: int = NEVER.address


def new_scratch(k: int) -> Scratch:
    """For any k up to this one."""
    return Scratch(np.empty(HEIGHTS, WAITING), np.empty(1, BEST), np.empty((LISTS, pool_room(k))))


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
def take_turn(points: Floats, order: Order, turn: int) -> tuple[int, int]:
    """A turn's (query, home). It starts fetching the coordinates that a later turn needs."""
    if not len(order.visits):
        return turn, order.home
    coming = coming_query(order, turn) * points.shape[1]
    prefetch(points, coming)
    prefetch(points, coming + points.shape[1] - 1)
    return visit_query(order.visits[at(turn)]), visit_home(order.visits[at(turn)])


@inline
def coming_query(order: Order, turn: int) -> int:
    return visit_query(order.visits[at(min(turn + AHEAD, len(order.visits) - 1))])


@inline
def bound_for(wanted: Wanted, query: int) -> float:
    return wanted.reaches[at(query)] if len(wanted.reaches) else wanted.reach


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
    state, scanned = scratch.states[0], 0
    best = Best(state, Pool(state.cutoff, state.pool, scratch.lists, wanted.after))
    start_batch(best)
    for turn in range(start, stop):
        query, home = take_turn(points, order, turn)
        if len(order.visits) and not order.by_turn:
            first, end = answer_span(answers, coming_query(order, turn))
            for place in (first, end - 1):
                prefetch(answers.distances, place)
                prefetch(answers.records, place)
        first, end = answer_span(answers, turn if order.by_turn else query)
        if first < end:
            reset_best(best, min(end - first, tree.size), bound_for(wanted, query))
            scanned += traverse(
                tree, norm, best, points[at(query)], home, scratch.stack, patience - scanned, scratch.interrupt
            )
            if scanned >= patience:
                break
            hits, largest_record = write_best(best, tree, wanted.unit, answers.distances, answers.records, first)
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

    As far as it has room, `listed` gets those in a window of records, one turn's after another's. If the queries
    `are_own` points, in the tree's order, each counts only later ones.
    """
    (norm, points, wanted, counts, listed, window, are_own), (handle, program) = task, view
    tree, scanned, used = tree_at(handle, program), 0, 0
    is_box = points.shape[1] > tree.dimensions  # whose corners may be infinite
    if not is_box and not in_range(points[start:stop]):
        return OUT_OF_RANGE
    for turn in range(start, stop):
        query, home = take_turn(points, order, turn)
        counts[at(turn)] = 0
        first_position = query + 1 if are_own else 0
        tally = Tally(
            bound_for(wanted, query), counts[turn:], listed[used:], window, first_position, patience < ENDLESS
        )
        scanned += traverse(
            tree, norm, tally, points[at(query)], home, scratch.stack, patience - scanned, scratch.interrupt
        )
        if scanned >= patience:
            break
        used += counts[at(turn)]
    return scanned


@kernel
def sum_shells(
    task: tuple[Norm, Floats, Floats, Floats, Floats, Floats],
    view: View,
    order: Order,
    start: int,
    stop: int,
    patience: int,
    scratch: Scratch,
) -> int:
    """Add each turn's points to the totals of some ascending bounds. Either array of weights is empty if all are 1."""
    (norm, points, bounds, query_weights, weights, totals), (handle, program) = task, view
    if not in_range(points[start:stop]):
        return OUT_OF_RANGE
    tree, scanned = tree_at(handle, program), 0
    for turn in range(start, stop):
        query, home = take_turn(points, order, turn)
        shells = Shells(bounds, totals, query_weights[at(query)] if len(query_weights) else 1.0, weights)
        scanned += traverse(
            tree, norm, shells, points[at(query)], home, scratch.stack, patience - scanned, scratch.interrupt
        )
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
    for leaf in range((tree.size + tree.leaf_size - 1) // tree.leaf_size):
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
