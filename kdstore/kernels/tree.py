"""The tree as kernels see it. docs/format.md describes the arrays."""

from typing import NamedTuple

from kdstore.base.arrays import Array
from kdstore.base.shape import BLOCK, BLOCK_BITS, FAN, FAN_BITS
from kdstore.kernels.jit import at, inline
from kdstore.kernels.vector import first_lanes

NO_RECORD = 2**32 - 1  # above every record
ALL_LANES = 2**BLOCK - 1  # as a mask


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
    """A wide node's place in the arrays."""
    return tree.level_starts[at(height)] + node


@inline
def parent_of(node: int) -> int:
    return node >> FAN_BITS


@inline
def place_in_parent(node: int) -> int:
    return node & (FAN - 1)


@inline
def node_positions(tree: Tree, height: int, node: int) -> tuple[int, int]:
    """The (start, stop) of the points under a node; empty for a node past the last."""
    span = tree.leaf_size << (FAN_BITS * height)
    return node * span, min((node + 1) * span, tree.size)


@inline
def block_range(start: int, stop: int) -> tuple[int, int]:
    """The (first, end) of the blocks that hold some positions."""
    return start >> BLOCK_BITS, (stop + BLOCK - 1) >> BLOCK_BITS


@inline
def usable_lanes(tree: Tree, block: int, start: int, stop: int) -> int:
    """The lanes of a block that lie between two positions and pass the filter."""
    mask = ALL_LANES
    if (start | stop) & (BLOCK - 1):  # the leaf starts or stops inside a block
        mask = first_lanes(min(stop - block * BLOCK, BLOCK)) & ~first_lanes(max(start - block * BLOCK, 0))
    return mask & tree.passing[at(block)] if len(tree.passing) else mask


@inline
def usable_children(tree: Tree, index: int) -> int:
    return int(tree.live[at(index)]) if len(tree.live) else first_lanes(FAN)
