"""Putting a batch in tree order, so that each query finds the cache warm from the one before."""

import numpy as np

from kdstore.arrays import Array, Floats, Ints
from kdstore.kernels.jit import at, kernel

TOGETHER = 32  # queries that descend side by side, hiding each other's cache misses


@kernel
def find_homes(
    split_dims: Array, split_values: Array, leaves: int, queries: Floats, homes: Array, start: int, stop: int
) -> None:
    """The leaf whose cell holds each of the (m, dimensions) queries."""
    last_axis, first_leaf = at(queries.shape[1] - 1), len(split_dims)
    for first in range(start, stop, TOGETHER):
        end = min(first + TOGETHER, stop)
        for query in range(first, end):
            homes[at(query)] = 1
        while homes[at(first)] < first_leaf:
            for query in range(first, end):
                node = at(homes[at(query)])
                right = queries[at(query), min(at(split_dims[node]), last_axis)] > split_values[node]
                homes[at(query)] = node + node + at(right)
        for query in range(first, end):
            homes[at(query)] = min(np.int64(homes[at(query)]) - first_leaf, leaves - 1)


@kernel
def sort_by_home(homes: Array, shift: int, starts: Array, visits: Ints) -> None:
    """A counting sort on the homes' high bits. A visit is home << 32 | query."""
    for query in range(len(homes)):
        starts[at((homes[at(query)] >> shift) + 1)] += 1
    for cell in range(1, len(starts)):
        starts[at(cell)] += starts[at(cell - 1)]
    for query in range(len(homes)):
        home = np.int64(homes[at(query)])
        place = starts[at(home >> shift)]
        starts[at(home >> shift)] = place + 1
        visits[at(place)] = home << 32 | query
