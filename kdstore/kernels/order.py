"""Putting a batch in tree order, so that each query finds the cache warm from the one before."""

from kdstore.base.arrays import Array, Floats, Ints
from kdstore.kernels.jit import at, inline, kernel, signed

TOGETHER = 8  # queries that descend side by side, hiding each other's latency
SAMPLE, NEAR_LEAVES = 1024, 64
# A visit packs a query's home leaf and its number into one integer, each in this many bits.
QUERY_BITS = 32
QUERY_MASK = 2**QUERY_BITS - 1


@inline
def new_visit(home: int, query: int) -> int:
    return home << QUERY_BITS | query


@inline
def visit_home(visit: int) -> int:
    return visit >> QUERY_BITS & QUERY_MASK


@inline
def visit_query(visit: int) -> int:
    return visit & QUERY_MASK


@inline
def step(split_dims: Array, split_values: Array, queries: Floats, query: int, node: int) -> int:
    axis = min(at(split_dims[node]), at(queries.shape[1] - 1))
    return node + node + at(queries[at(query), axis] > split_values[node])


@kernel
def find_homes(
    split_dims: Array, split_values: Array, leaves: int, queries: Floats, visits: Ints, start: int, stop: int
) -> None:
    """The leaf whose cell holds each of the (m, dimensions) queries, of which there are at least TOGETHER."""
    for first in range(start, stop, TOGETHER):
        first = min(first, len(queries) - TOGETHER)
        a = b = c = d = e = f = g = h = at(1)
        while a < at(len(split_dims)):
            tree = split_dims, split_values, queries
            a, b, c, d = (
                step(*tree, first, a),
                step(*tree, first + 1, b),
                step(*tree, first + 2, c),
                step(*tree, first + 3, d),
            )
            e, f, g, h = (
                step(*tree, first + 4, e),
                step(*tree, first + 5, f),
                step(*tree, first + 6, g),
                step(*tree, first + 7, h),
            )
        for offset, node in enumerate((a, b, c, d, e, f, g, h)):
            visits[at(first + offset)] = new_visit(min(signed(node) - len(split_dims), leaves - 1), first + offset)


@kernel
def are_in_order(visits: Ints) -> bool:
    """Whether most queries lie near the one before, as those of a scan or a grid do. It looks at a sample."""
    sample, jumps = range(1, len(visits), len(visits) // SAMPLE | 1), 0
    for turn in sample:
        jumps += visit_home(visits[at(turn)] ^ visits[at(turn - 1)]) >= NEAR_LEAVES
    return 4 * jumps < len(sample)


@kernel
def sort_by_home(visits: Ints, shift: int, starts: Array, ordered: Ints) -> None:
    """A counting sort on the homes' high bits."""
    for visit in visits:
        starts[at((visit_home(visit) >> shift) + 1)] += 1
    for cell in range(1, len(starts)):
        starts[at(cell)] += starts[at(cell - 1)]
    for visit in visits:
        cell = at(visit_home(visit) >> shift)
        ordered[at(starts[cell])] = visit
        starts[cell] += 1
