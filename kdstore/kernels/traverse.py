"""The one traversal. The metric and the collector are plugged in at compile time."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from kdstore.arrays import Array, Floats
from kdstore.kernels.jit import at, inline, signed
from kdstore.kernels.keys import NO_KEY, TAG, ascending, key_limit, keys_of
from kdstore.kernels.metrics import Metric
from kdstore.kernels.tree import Tree, block_range, node_index, node_positions, usable_children, usable_lanes
from kdstore.kernels.vector import Lanes, at_most, store
from kdstore.shape import FAN

ROOT = -1  # as a home: start at the root
EVERYWHERE = -2  # as a home: scan every point and ignore the tree
HEIGHTS = 12  # 2^32 leaves are 11 levels high
LEVEL, NEXT = 2 * FAN, FAN + 1
STACK_SIZE = 2 * HEIGHTS * FAN


class Stack(NamedTuple):
    """The children that wait at each height."""

    measures: Floats  # [height][8]
    keys: Array  # [height][LEVEL] uint32: the children, nearest first; NO_KEY; at NEXT, whose turn it is


@inline
def new_stack(floats: Floats) -> Stack:
    return Stack(floats, floats[HEIGHTS * FAN : STACK_SIZE].view(np.uint32))


class Collector(Protocol):
    def bound(self) -> float:
        """The largest measure that can still matter."""

    def offer(self, tree: Tree, block: int, measures: Lanes, usable: int) -> None:
        """Take those of a block's usable points that are within the bound."""

    def settle_whole(self, tree: Tree, metric: Any, query: Floats, height: int, node: int, children: int) -> int:
        """Deal with those of a node's children that need no visit, and return the others."""

    def wins_tie(self, tree: Tree, measure: float, record: int) -> bool:
        """Whether a point would be taken whose measure is too near the bound for its key to tell."""


@inline
def traverse(
    tree: Tree, metric: Metric, collector: Collector, query: Floats, home: int, stack: Stack, patience: int
) -> int:
    """Offer the collector every point within its bound, backtracking through the nearest boxes first.

    Starting at the query's home leaf and climbing gives a tight bound at once, and lets the processor test
    all ancestors in parallel. Gives up after `patience` blocks; returns the number of blocks scanned.
    """
    height, node = (tree.height, 0) if home == ROOT else (0, home)
    top, done, scanned = height, 0, 0
    while scanned < patience:
        if height == 0:
            start, stop = (0, tree.size) if home == EVERYWHERE else node_positions(tree, 0, node)
            first, end = block_range(start, stop)
            for block in range(first, end):
                measures = metric.to_points(tree, query, block, collector.bound())
                collector.offer(tree, block, measures, usable_lanes(tree, block, start, stop))
            scanned, waiting = scanned + end - first, False
        else:
            index = node_index(tree, height, node)
            children = collector.settle_whole(tree, metric, query, height, node, usable_children(tree, index) & ~done)
            measures = metric.to_boxes(tree, query, index)
            waiting = children & at_most(measures, collector.bound()) != 0
            if waiting:
                store(stack.measures, height * FAN, measures)
                store(stack.keys, height * LEVEL, ascending(keys_of(measures, children, 0)))
                stack.keys[at(height * LEVEL + FAN)], stack.keys[at(height * LEVEL + NEXT)] = NO_KEY, 0

        while waiting or height < top:
            if not waiting:
                height, node = height + 1, node >> 3
            turn = signed(stack.keys[at(height * LEVEL + NEXT)])
            key, limit = signed(stack.keys[at(height * LEVEL + turn)]), key_limit(collector.bound())
            waiting = key <= limit
            if waiting:
                stack.keys[at(height * LEVEL + NEXT)] = turn + 1
                child = key & (FAN - 1)
                start, stop = node_positions(tree, height - 1, node * FAN + child)
                if start < stop and (  # only a damaged box leads to a child without points
                    key < limit - TAG
                    or collector.wins_tie(
                        tree,
                        stack.measures[at(height * FAN + child)],
                        tree.first_records[at(node_index(tree, height, node) * FAN + child)],
                    )
                ):
                    height, node, done = height - 1, node * FAN + child, 0
                    break
        else:
            if height == tree.height or home == EVERYWHERE:
                break
            top, done = height + 1, 1 << (node & (FAN - 1))
            height, node = top, node >> 3
    return scanned
