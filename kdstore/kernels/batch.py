"""The search kernels: each runs the traversal for a stretch of a batch."""

from typing import NamedTuple

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints
from kdstore.base.limits import LARGEST_COORDINATE
from kdstore.kernels.best import BEST, Best, reset_best, start_batch, write_best
from kdstore.kernels.jit import at, inline, kernel
from kdstore.kernels.norms import Norm
from kdstore.kernels.order import visit_home, visit_query
from kdstore.kernels.pool import LISTS, Pool, pool_room
from kdstore.kernels.tally import Tally
from kdstore.kernels.traverse import new_stack, traverse
from kdstore.kernels.tree import Tree
from kdstore.kernels.vector import prefetch
from kdstore.spaces.units import Unit

AHEAD = 6  # turns between a prefetch and its use
ENDLESS = 2**62  # as a traversal's patience
OUT_OF_RANGE, NO_SUCH_RECORD = -1, -2  # a kernel's result for a bad query, and for a damaged index


class Queries(NamedTuple):
    points: Floats  # (m, dimensions), or both corners of a box in one row
    bounds: Floats  # the largest measure that counts: (1,) or (m,)
    visits: Ints  # for each turn, a query and its home leaf; empty to take the queries in the given order
    by_turn: bool  # whether answers are written in the order of the turns too
    home: int  # FROM_ROOT or SCAN_ALL, where there are no visits
    unchecked: bool  # whether the kernel is to check the coordinates' range


class Answers(NamedTuple):
    distances: Floats  # flat
    records: Ints
    offsets: Ints  # (m + 1,) where each query's hits go; empty for `width` each
    width: int
    k: int  # the most hits to look for
    after: tuple[float, float]  # as in Pool
    unit: Unit


def new_scratch(k: int) -> tuple[Array, Array, Floats]:
    """The last three arguments of `find_nearest`, for one thread and any k up to this one."""
    return new_stack(), np.empty(1, BEST), np.empty((LISTS, pool_room(k)))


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
def queries_in_range(queries: Queries, start: int, stop: int) -> bool:
    """A query out of range does no harm meanwhile, so each call checks its own share, in the given order."""
    return not queries.unchecked or in_range(queries.points[start:stop])


@inline
def take_turn(queries: Queries, turn: int) -> tuple[int, int, float]:
    """A turn's (query, home, bound). It starts fetching the coordinates that a later turn needs."""
    query, home, dimensions = turn, queries.home, queries.points.shape[1]
    if len(queries.visits):
        query, home = visit_query(queries.visits[at(turn)]), visit_home(queries.visits[at(turn)])
        prefetch(queries.points, coming_query(queries, turn) * dimensions)
        prefetch(queries.points, coming_query(queries, turn) * dimensions + dimensions - 1)
    return query, home, queries.bounds[at(min(query, len(queries.bounds) - 1))]


@inline
def coming_query(queries: Queries, turn: int) -> int:
    return visit_query(queries.visits[at(min(turn + AHEAD, len(queries.visits) - 1))])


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
    tree: Tree,
    norm: Norm,
    queries: Queries,
    answers: Answers,
    start: int,
    stop: int,
    patience: int,
    stack: Array,
    states: Array,
    lists: Floats,
) -> int:
    """Answer the turns from start to stop. Returns the blocks scanned, or a negative failure."""
    if not queries_in_range(queries, start, stop):
        return OUT_OF_RANGE
    state, scanned = states[0], 0
    best = Best(state, Pool(state.cutoff, state.pool, lists, answers.after))
    start_batch(best)
    for turn in range(start, stop):
        query, home, bound = take_turn(queries, turn)
        if len(queries.visits) and not queries.by_turn:
            first, end = answer_span(answers, coming_query(queries, turn))
            for place in (first, end - 1):
                prefetch(answers.distances, place)
                prefetch(answers.records, place)
        first, end = answer_span(answers, turn if queries.by_turn else query)
        if first < end:
            reset_best(best, min(end - first, answers.k), bound)
            scanned += traverse(tree, norm, best, queries.points[at(query)], home, stack, patience)
            hits, largest_record = write_best(best, tree, answers.unit, answers.distances, answers.records, first)
            if largest_record >= tree.size:
                return NO_SUCH_RECORD
            mark_missing(answers, tree, first + hits, end)
    return scanned


@kernel
def count_within(
    tree: Tree,
    norm: Norm,
    queries: Queries,
    counts: Ints,
    listed: Ints,
    window: tuple[int, int],
    start: int,
    stop: int,
    stack: Array,
) -> int:
    """Add each turn's points to `counts`. Returns 0, or OUT_OF_RANGE."""
    if not queries_in_range(queries, start, stop):
        return OUT_OF_RANGE
    for turn in range(start, stop):
        query, home, bound = take_turn(queries, turn)
        tally = Tally(bound, counts[turn:], listed, window)
        traverse(tree, norm, tally, queries.points[at(query)], home, stack, ENDLESS)
    return 0
