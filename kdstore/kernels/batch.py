"""The search kernels: each runs the traversal for a stretch of a batch."""

from typing import NamedTuple

from kdstore.arrays import Array, Floats, Ints
from kdstore.kernels.best import new_best, reset, room_for, write_out
from kdstore.kernels.jit import at, inline, kernel
from kdstore.kernels.leaders import TIED
from kdstore.kernels.metrics import Metric
from kdstore.kernels.tally import Tally
from kdstore.kernels.traverse import STACK_SIZE, new_stack, traverse
from kdstore.kernels.tree import Tree
from kdstore.kernels.vector import prefetch
from kdstore.limits import LARGEST_COORDINATE, SMALLEST_COORDINATE

AHEAD = 6  # visits between a prefetch and its use
ENDLESS = 2**62
OUT_OF_RANGE, NO_SUCH_RECORD = -1, -2  # a kernel's result for a bad query, and for a damaged index


class Queries(NamedTuple):
    points: Floats  # (m, dimensions), or both corners of a box in one row
    bounds: Floats  # the largest measure that counts: (1,) or (m,)
    visits: Ints  # home << 32 | query, in the order to take them; empty for the given order
    by_turn: bool  # whether answers are written in that order too
    home: int  # ROOT or EVERYWHERE, where there are no visits
    unchecked: bool  # whether the kernel is to check the coordinates' range


class Answers(NamedTuple):
    distances: Floats  # flat
    records: Ints
    offsets: Ints  # (m + 1,) where each query's hits go; empty for `width` each
    width: int
    k: int  # the most hits to look for
    after: tuple[float, float]
    unit: float


@inline
def in_range(points: Array) -> bool:
    fine = True
    for value in points.flat:
        fine &= (abs(value) <= LARGEST_COORDINATE) & ((abs(value) >= SMALLEST_COORDINATE) | (value == 0))
    return fine


@kernel
def all_in_range(points: Array) -> bool:
    return in_range(points)


@inline
def queries_in_range(queries: Queries, start: int, stop: int) -> bool:
    """A query out of range does no harm meanwhile, so each call checks its own share, in the given order."""
    return not queries.unchecked or in_range(queries.points[start:stop])


@inline
def visit(queries: Queries, turn: int) -> tuple[int, int, float]:
    """A turn's (query, home, bound). It starts fetching what a later turn needs."""
    query, home, width = turn, queries.home, queries.points.shape[1]
    if len(queries.visits):
        query, home = queries.visits[at(turn)] & 0xFFFFFFFF, queries.visits[at(turn)] >> 32 & 0xFFFFFFFF
        prefetch(queries.points, coming(queries, turn) * width)
        prefetch(queries.points, coming(queries, turn) * width + width - 1)
    return query, home, queries.bounds[at(min(query, len(queries.bounds) - 1))]


@inline
def coming(queries: Queries, turn: int) -> int:
    return queries.visits[at(min(turn + AHEAD, len(queries.visits) - 1))] & 0xFFFFFFFF


@inline
def places(answers: Answers, query: int) -> tuple[int, int]:
    if len(answers.offsets):
        return answers.offsets[at(query)], answers.offsets[at(query + 1)]
    return query * answers.width, (query + 1) * answers.width


@kernel
def find_nearest(
    tree: Tree,
    metric: Metric,
    queries: Queries,
    answers: Answers,
    start: int,
    stop: int,
    patience: int,
    floats: Floats,
    ints: Ints,
) -> int:
    """Answer the turns from start to stop. Returns the blocks scanned, or a negative failure."""
    scanned, stack, best = 0, new_stack(floats), new_best(room_for(answers.k), answers.after, floats[STACK_SIZE:], ints)
    ints[TIED] = False
    if not queries_in_range(queries, start, stop):
        return OUT_OF_RANGE
    for turn in range(start, stop):
        query, home, bound = visit(queries, turn)
        if len(queries.visits) and not queries.by_turn:
            first, end = places(answers, coming(queries, turn))
            for place in (first, end - 1):
                prefetch(answers.distances, place)
                prefetch(answers.records, place)
        first, end = places(answers, turn if queries.by_turn else query)
        if first < end:
            reset(best, min(end - first, answers.k), bound)
            scanned += traverse(tree, metric, best, queries.points[at(query)], home, stack, patience)
            if not write_out(best, tree, answers.unit, answers.distances, answers.records, first, end):
                return NO_SUCH_RECORD
    return scanned


@kernel
def count_within(
    tree: Tree,
    metric: Metric,
    queries: Queries,
    counts: Ints,
    listed: Ints,
    window: tuple[int, int],
    start: int,
    stop: int,
    floats: Floats,
) -> int:
    """Add each turn's points to `counts`. Returns 0, or OUT_OF_RANGE."""
    stack = new_stack(floats)
    if not queries_in_range(queries, start, stop):
        return OUT_OF_RANGE
    for turn in range(start, stop):
        query, home, bound = visit(queries, turn)
        tally = Tally(bound, counts[turn:], listed, window)
        traverse(tree, metric, tally, queries.points[at(query)], home, stack, ENDLESS)
    return 0
