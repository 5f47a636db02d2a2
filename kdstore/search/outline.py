"""The binary tree's nodes, for printing and plotting."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kdstore.base.arrays import Floats
from kdstore.errors import UsageError
from kdstore.interface.index import Index
from kdstore.search.single import TreeIndex


class Cell(NamedTuple):
    """A node's region, in tree space: scaled values, or unit vectors, where the index uses those."""

    depth: int
    points: int
    low: Floats
    high: Floats
    axis: int | None  # None for a leaf
    value: float | None  # points on the left are at most this, those on the right at least


def cells(index: Index, depth: int) -> Iterator[Cell]:
    """The nodes down to `depth`, each before its left and then its right subtree."""
    if not isinstance(index, TreeIndex):
        raise UsageError("only an index file shows its tree; give the file's path, or that of one shard")
    shape, arrays = index.store.header.shape, index.store.arrays
    waiting = [(1, 0, *index.store.extent)]
    while waiting:
        node, level, low, high = waiting.pop()
        start, middle, stop = shape.positions(node)
        if stop - start <= shape.leaf_size:
            yield Cell(level, stop - start, low, high, None, None)
        elif middle == stop:  # its only child is the same region
            waiting.append((2 * node, level, low, high))
        else:
            axis, value = int(arrays["nodes/split_dim"][node]), float(arrays["nodes/split_value"][node])
            yield Cell(level, stop - start, low, high, axis, value)
            if level < depth:
                on_axis = np.arange(len(low)) == axis
                waiting.append((2 * node + 1, level + 1, np.where(on_axis, value, low), high))
                waiting.append((2 * node, level + 1, low, np.where(on_axis, value, high)))
