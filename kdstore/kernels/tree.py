"""The tree as kernels see it. docs/format.md describes the arrays."""

from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np

from kdstore.base.arrays import Array, Ints
from kdstore.base.limits import DEFAULT_LEAF_SIZE
from kdstore.base.shape import BLOCK, BLOCK_BITS, FAN, FAN_BITS
from kdstore.kernels.columns import COLUMN
from kdstore.kernels.filters import Filter
from kdstore.kernels.jit import at, inline, signed, structure
from kdstore.kernels.memory import SPAN, array_at, viewed_as
from kdstore.kernels.vector import Lanes, first_lanes, load, load_some, splat
from kdstore.native.marks import Function

NO_PROGRAM = np.empty(0, np.int64)
NO_RECORD = 2**32 - 1  # above every record
ALL_LANES = 2**BLOCK - 1  # as a mask


class Tree(NamedTuple):
    """A node is (height, number): a leaf has height 0, and node n's children are 8n to 8n + 7, one lower."""

    points: Array  # [block][axis][16]
    records: Array  # [position]
    boxes: Array  # [wide node][axis][low, high][8], the boxes of its children
    first_records: Array  # [wide node][8], the lowest record under each child
    passing: Array  # [block] a bit for each point that passes the filter; empty unless it has bitmaps
    live: Array  # [wide node] a bit for each child with such a point
    filter: Filter  # tested on each candidate, where there are no bitmaps
    level_starts: Array  # [height] the wide nodes before that height's first
    size: int
    dimensions: int
    leaf_size: int
    leaves: int
    height: int


@cache
def handle_type(real: np.dtype[Any]) -> np.dtype[Any]:
    """What Python passes in place of a Tree, for points of some type. `memory.py` says why."""
    spans = dict.fromkeys(
        ("points", "records", "boxes", "first_records", "passing", "live", "level_starts", "columns"), SPAN
    )
    sizes = dict.fromkeys(("size", "dimensions", "leaf_size", "height"), np.int64)
    return structure(**spans, **sizes, real=(real, 1))


@inline
def tree_at(handles: Array, program: Ints) -> Tree:
    handle = handles[0]
    return Tree(
        array_at(handle.points, handle.real.dtype),
        array_at(handle.records, np.uint32),
        array_at(handle.boxes, handle.real.dtype),
        array_at(handle.first_records, np.uint32),
        array_at(handle.passing, np.uint16),
        array_at(handle.live, np.uint8),
        Filter(program, array_at(handle.columns, COLUMN)),
        array_at(handle.level_starts, np.int64),
        handle.size,
        handle.dimensions,
        handle.leaf_size,
        (handle.size + handle.leaf_size - 1) // handle.leaf_size,
        handle.height,
    )


@inline
def _reshaped(tree: Tree, has_bitmaps: bool, dimensions: int, leaf_size: int, height: int) -> Tree:
    passing = viewed_as(tree.passing, np.uint16, len(tree.passing) if has_bitmaps else 0)
    live = viewed_as(tree.live, np.uint8, len(tree.live) if has_bitmaps else 0)
    arrays = tree.points, tree.records, tree.boxes, tree.first_records, passing, live
    return Tree(*arrays, tree.filter, tree.level_starts, tree.size, dimensions, leaf_size, tree.leaves, height)


@inline
def as_one_leaf(tree: Tree) -> Tree:
    """The same points, with no node above them."""
    return _reshaped(tree, True, tree.dimensions, tree.size, 0)


def with_usual_shapes(loop: Function) -> Function:
    """Have LLVM compile a hot loop twice more, for trees of 2 and 3 dimensions with default leaves and no bitmaps."""

    @inline
    def in_its_shape(tree: Tree, *rest: Any) -> Any:
        is_usual = (tree.leaf_size == DEFAULT_LEAF_SIZE) & (len(tree.passing) + len(tree.live) == 0)
        if is_usual & (tree.dimensions == 3):
            return loop(_reshaped(tree, False, 3, DEFAULT_LEAF_SIZE, tree.height), *rest)
        if is_usual & (tree.dimensions == 2):
            return loop(_reshaped(tree, False, 2, DEFAULT_LEAF_SIZE, tree.height), *rest)
        return loop(tree, *rest)

    return cast(Function, in_its_shape)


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
def position_of(records: Array, locator: Array, shift: int, record: int) -> int:
    """-1 if it is not where its locator says."""
    position = signed(locator[record]) << shift
    stop = min(position + (1 << shift), len(records))
    while position < stop and records[at(position)] != record:
        position += 1
    return position if position < stop else -1


@inline
def block_range(start: int, stop: int) -> tuple[int, int]:
    """The (first, end) of the blocks that hold some positions."""
    return start >> BLOCK_BITS, (stop + BLOCK - 1) >> BLOCK_BITS


@inline
def usable_lanes(tree: Tree, block: int, start: int, stop: int) -> int:
    """The lanes of a block that hold a point between two positions and pass the filter's bitmap."""
    mask = ALL_LANES
    if (start | stop) & (BLOCK - 1) or stop > tree.size:  # the leaf starts or stops inside a block
        mask = first_lanes(min(min(stop, tree.size) - block * BLOCK, BLOCK)) & ~first_lanes(
            max(start - block * BLOCK, 0)
        )
    return mask & tree.passing[at(block)] if len(tree.passing) else mask


@inline
def usable_children(tree: Tree, index: int) -> int:
    return int(tree.live[at(index)]) if len(tree.live) else first_lanes(FAN)


@inline
def records_in(tree: Tree, block: int) -> Lanes:
    """NO_RECORD where the last block reaches past the end."""
    first = block * BLOCK
    if first + BLOCK <= tree.size:
        return load(tree.records, first, BLOCK)
    return load_some(tree.records, first, first_lanes(tree.size - first), splat(np.uint32(NO_RECORD), BLOCK))
