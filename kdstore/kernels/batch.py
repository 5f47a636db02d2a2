"""The search kernels: each runs the traversal for a stretch of a batch."""

from typing import NamedTuple

from kdstore.arrays import Floats, Ints
from kdstore.kernels.best import new_best, reset, room_for, write_out
from kdstore.kernels.jit import at, inline, kernel
from kdstore.kernels.metrics import Metric
from kdstore.kernels.tally import Tally
from kdstore.kernels.traverse import STACK_SIZE, traverse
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
    missing: int


@inline
def in_range(value: float) -> bool:
    return (abs(value) <= LARGEST_COORDINATE) & ((abs(value) >= SMALLEST_COORDINATE) | (value == 0))


@kernel
def all_in_range(points: Floats) -> bool:
    fine = True
    for point in range(len(points)):
        for axis in range(points.shape[1]):
            fine &= in_range(points[at(point), at(axis)])
    return fine


@inline
def visit(queries: Queries, turn: int) -> tuple[int, int, float]:
    """A turn's (query, home, bound); the query is OUT_OF_RANGE if its coordinates are."""
    query, home, width = turn, queries.home, queries.points.shape[1]
    if len(queries.visits):
        query, home = queries.visits[at(turn)] & 0xFFFFFFFF, queries.visits[at(turn)] >> 32 & 0xFFFFFFFF
        prefetch(queries.points, coming(queries, turn) * width)
        prefetch(queries.points, coming(queries, turn) * width + width - 1)
    bound = queries.bounds[at(min(query, len(queries.bounds) - 1))]
    if queries.unchecked:
        for axis in range(width):
            if not in_range(queries.points[at(query), at(axis)]):
                return OUT_OF_RANGE, home, bound
    return query, home, bound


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
    scanned, room, scratch = 0, room_for(answers.k), floats[STACK_SIZE:]
    for turn in range(start, stop):
        query, home, bound = visit(queries, turn)
        if query == OUT_OF_RANGE:
            return OUT_OF_RANGE
        if len(queries.visits):
            first, end = places(answers, coming(queries, turn))
            for place in (first, end - 1):
                prefetch(answers.distances, place)
                prefetch(answers.records, place)
        first, end = places(answers, query)
        if first < end:
            best = new_best(min(end - first, answers.k), room, answers.after, scratch, ints)
            reset(best, bound)
            scanned += traverse(tree, metric, best, queries.points[at(query)], home, floats, patience)
            if not write_out(best, answers.unit, answers.missing, answers.distances, answers.records, first, end):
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
    stack: Floats,
) -> int:
    """Add each query's points to `counts`. Returns 0, or OUT_OF_RANGE."""
    for turn in range(start, stop):
        query, home, bound = visit(queries, turn)
        if query == OUT_OF_RANGE:
            return OUT_OF_RANGE
        tally = Tally(bound, counts[query:], listed, window)
        traverse(tree, metric, tally, queries.points[at(query)], home, stack, ENDLESS)
    return 0
