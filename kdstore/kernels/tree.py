"""The tree as kernels see it. docs/format.md describes the arrays."""

from typing import NamedTuple

from kdstore.arrays import Array
from kdstore.kernels.jit import at, inline
from kdstore.shape import BLOCK, FAN

NO_RECORD = 2**32 - 1
ALL_LANES = 2**BLOCK - 1


class Tree(NamedTuple):
    """A node is (height, number): a leaf has height 0, and node n's children are 8n to 8n + 7, one lower."""

    points: Array  # [block][axis][16]
    records: Array  # [position]
    boxes: Array  # [wide node][axis][low, high][8], the boxes of its children
    first_records: Array  # [wide node][8], the lowest record under each child
    passing: Array  # [block] a bit for each point that passes the filter; empty without a filter
    live: Array  # [wide node] a bit for each child with such a point
    level_starts: Array  # [height] the wide nodes before that height's first
    size: int
    dimensions: int
    leaf_size: int
    height: int


@inline
def node_index(tree: Tree, height: int, node: int) -> int:
    return tree.level_starts[at(height)] + node


@inline
def node_positions(tree: Tree, height: int, node: int) -> tuple[int, int]:
    """The (start, stop) of the points under a node; empty for a node past the last."""
    span = tree.leaf_size << (3 * height)
    return node * span, min((node + 1) * span, tree.size)


@inline
def block_range(start: int, stop: int) -> tuple[int, int]:
    return start >> 4, (stop + BLOCK - 1) >> 4


@inline
def usable_lanes(tree: Tree, block: int, start: int, stop: int) -> int:
    """The lanes of a block that lie between two positions and pass the filter."""
    mask = ALL_LANES
    if (start | stop) & (BLOCK - 1):
        mask = (-1 << max(start - block * BLOCK, 0)) & ((1 << min(stop - block * BLOCK, BLOCK)) - 1)
    return mask & tree.passing[at(block)] if len(tree.passing) else mask


@inline
def usable_children(tree: Tree, index: int) -> int:
    return int(tree.live[at(index)]) if len(tree.live) else (1 << FAN) - 1
