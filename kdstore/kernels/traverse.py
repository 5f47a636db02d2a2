"""The one traversal. The norm and the collector are plugged in at compile time."""

from enum import IntEnum
from typing import Any, Protocol

import numpy as np

from kdstore.base.arrays import Array, Floats
from kdstore.base.shape import BLOCK, FAN
from kdstore.kernels.filters import passing_lanes, start_fetching
from kdstore.kernels.jit import Struct, at, inline, out_of_line, signed, structure
from kdstore.kernels.keys import NO_KEY, TAG_MASK, ascending, keys_of, largest_key
from kdstore.kernels.memory import is_set
from kdstore.kernels.norms import Norm
from kdstore.kernels.tree import (
    Tree,
    block_range,
    node_index,
    node_positions,
    parent_of,
    place_in_parent,
    usable_children,
    usable_lanes,
)
from kdstore.kernels.vector import Lanes, at_most, prefetch, store

# A search starts at its query's home leaf, or in one of these two ways.
FROM_ROOT = -1
SCAN_ALL = -2  # ignore the tree

ENDLESS = 2**62  # as a patience, and as the number of blocks that an interrupted search has scanned

NO_CHILD = -1
FETCHED_POINTS, FETCHED_AXES = 32, 4  # of a leaf; the processor holds only so many requests
HEIGHTS = 12  # 2^32 leaves are 11 wide levels high, and a leaf has height 0

# The children of one node that wait for their turn. A search has at most one such node at each height.
WAITING = structure(
    measures=(np.float64, FAN),  # by child: the least that any point in its box can measure
    keys=(np.uint32, FAN + 1),  # the children, nearest first and tagged with their number; last, NO_KEY
    turn=np.uint32,  # the place in `keys` of the next to visit
)


class Step(IntEnum):
    """What the traversal does next at the node where it stands."""

    ENTER = 0  # scan it if it is a leaf, or else put its children in order
    CHOOSE = 1  # go down to its nearest waiting child that can still matter
    LEAVE = 2  # go up, as nothing under it can matter any more
    FINISH = 3


class Collector(Protocol):
    def bound(self) -> float:
        """The largest measure that can still matter."""

    def offer(self, tree: Tree, block: int, measures: Lanes, usable: int) -> None:
        """Take those of a block's usable points that are within the bound."""

    def children_to_visit(self, tree: Tree, norm: Any, query: Floats, height: int, node: int, children: int) -> int:
        """Deal with those of a node's children that need no visit, and return the others. Both are masks."""

    def wins_tie(self, tree: Tree, measure: float, record: int) -> bool:
        """Whether a point would be taken whose measure is too near the bound for its key to tell."""


@inline
def traverse(
    tree: Tree, norm: Norm, collector: Collector, query: Floats, home: int, stack: Array, patience: int, interrupt: int
) -> int:
    """Offer the collector every point within its bound, backtracking through the nearest boxes first.

    Starting at the query's home leaf and climbing gives a tight bound at once, and lets the processor test
    all ancestors in parallel. Gives up after `patience` blocks; returns the number of blocks scanned.
    """
    height, node = (tree.height, 0) if home == FROM_ROOT else (0, home)
    highest = height  # of the nodes entered so far
    searched = 0  # a mask: the child that the search has climbed out of
    scanned = 0
    step = Step.ENTER
    while step != Step.FINISH:
        if step == Step.ENTER:
            if height == 0:
                start, stop = (0, tree.size) if home == SCAN_ALL else node_positions(tree, 0, node)
                scanned += _scan(tree, norm, collector, query, start, stop, interrupt)
                step = Step.FINISH if home == SCAN_ALL or scanned >= patience else Step.LEAVE
            elif _line_up_children(tree, norm, collector, query, height, node, searched, stack[at(height)]):
                if height == 1 and scanned and len(tree.filter.program):
                    _start_fetching_leaves(tree, node, stack[1], collector.bound())
                step = Step.CHOOSE
            else:
                step = Step.LEAVE

        if step == Step.LEAVE:
            if height == tree.height:
                step = Step.FINISH
            elif height < highest:  # back to a parent whose other children wait
                height, node = height + 1, parent_of(node)
                step = Step.CHOOSE
            else:  # up to an ancestor of the home leaf, for the first time
                searched = 1 << place_in_parent(node)
                height, node = height + 1, parent_of(node)
                highest = height
                step = Step.ENTER

        if step == Step.CHOOSE:
            child = _next_child(tree, collector, height, node, stack[at(height)])
            if child == NO_CHILD:
                step = Step.LEAVE
            else:
                height, node = height - 1, node * FAN + child
                searched = 0
                step = Step.ENTER
    return scanned


@inline
def _scan(tree: Tree, norm: Norm, collector: Collector, query: Floats, start: int, stop: int, interrupt: int) -> int:
    """Offer the points between two positions. Returns the number of blocks."""
    first, end = block_range(start, stop)
    for block in range(first, end):
        if is_set(interrupt):
            return ENDLESS
        measures = norm.to_points(tree, query, block, collector.bound())
        usable = usable_lanes(tree, block, start, stop)
        if len(tree.filter.program):  # a test costs more than a measure, so only candidates get one
            usable &= at_most(measures, collector.bound())
            if usable:
                usable = passing_lanes(tree.filter, tree.records, block, usable)
            if not usable:
                continue
        collector.offer(tree, block, measures, usable)
    return end - first


@inline
def _start_fetching_leaves(tree: Tree, node: int, waiting: Struct, bound: float) -> None:
    """A filtered search that has come so far visits most leaves within its bound, and would wait for memory at each."""
    out_of_line()
    for cells_next in range(2):  # the records say where the cells are
        for child in range(FAN):
            start, stop = node_positions(tree, 0, node * FAN + child)
            first, end = block_range(start, min(stop, start + FETCHED_POINTS))
            for block in range(first, end if waiting.measures[at(child)] <= bound else first):
                if cells_next:
                    start_fetching(tree.filter, tree.records, block, usable_lanes(tree, block, start, stop))
                else:
                    prefetch(tree.records, block * BLOCK)
                    for axis in range(min(tree.dimensions, FETCHED_AXES)):
                        prefetch(tree.points, (block * tree.dimensions + axis) * BLOCK)


@inline
def _line_up_children(
    tree: Tree, norm: Norm, collector: Collector, query: Floats, height: int, node: int, searched: int, waiting: Struct
) -> bool:
    """Put a node's children in `waiting`, nearest first. Returns False instead if none is within the bound."""
    index = node_index(tree, height, node)
    children = collector.children_to_visit(tree, norm, query, height, node, usable_children(tree, index) & ~searched)
    measures = norm.to_boxes(tree, query, index)
    if not children & at_most(measures, collector.bound()):
        return False
    store(waiting.measures, 0, measures)
    store(waiting.keys, 0, ascending(keys_of(measures, children, 0)))
    waiting.keys[FAN] = NO_KEY
    waiting.turn = 0
    return True


@inline
def _next_child(tree: Tree, collector: Collector, height: int, node: int, waiting: Struct) -> int:
    """The nearest waiting child that can still hold a candidate, or NO_CHILD."""
    while True:
        key, bound_key = signed(waiting.keys[at(waiting.turn)]), largest_key(collector.bound())
        if key > bound_key:
            return NO_CHILD
        waiting.turn += 1
        child = key & (FAN - 1)
        start, stop = node_positions(tree, height - 1, node * FAN + child)
        if start >= stop:  # only a damaged box leads to a child without points
            continue
        if key < bound_key - TAG_MASK:
            return child
        # The box lies at the bound, or nearly. It matters only if its lowest record could win the tie.
        first_record = tree.first_records[at(node_index(tree, height, node) * FAN + child)]
        if collector.wins_tie(tree, waiting.measures[at(child)], first_record):
            return child
