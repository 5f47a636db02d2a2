"""The one traversal. The metric and the collector are plugged in at compile time."""

from typing import Any, Protocol

import numpy as np

from kdstore.arrays import Floats
from kdstore.kernels.jit import inline
from kdstore.kernels.metrics import Metric
from kdstore.kernels.tree import Tree, block_range, node_index, node_positions, usable_children, usable_lanes
from kdstore.kernels.vector import Lanes, at_most, choose, equal, least, load, lowest_bit, store
from kdstore.shape import FAN

ROOT = -1  # as a home: start at the root
EVERYWHERE = -2  # as a home: scan every point and ignore the tree
STACK_SIZE = 13 * FAN  # 2^32 leaves are 11 levels high


class Collector(Protocol):
    def bound(self) -> float:
        """The largest measure that can still matter."""

    def offer(self, tree: Tree, block: int, measures: Lanes, mask: int) -> None:
        """Take the points in the masked lanes, all within the bound."""

    def settle_whole(self, tree: Tree, metric: Any, query: Floats, height: int, node: int, children: int) -> int:
        """Deal with those of a node's children that need no visit, and return the others."""

    def wins_tie(self, record: int) -> bool:
        """Whether a point exactly at the bound, with this record, would be taken."""


@inline
def traverse(
    tree: Tree, metric: Metric, collector: Collector, query: Floats, home: int, stack: Floats, patience: int
) -> int:
    """Offer the collector every point within its bound, backtracking through the nearest boxes first.

    Starting at the query's home leaf and climbing gives a tight bound at once, and lets the processor test
    all ancestors in parallel. Gives up after `patience` blocks; returns the number of blocks scanned.
    """
    height, node = (tree.height, 0) if home == ROOT else (0, home)
    top, done, scanned = height, 0, 0
    while scanned < patience:
        came_from = node & (FAN - 1)
        if height == 0:
            start, stop = (0, tree.size) if home == EVERYWHERE else node_positions(tree, 0, node)
            first, end = block_range(start, stop)
            for block in range(first, end):
                measures = metric.to_points(tree, query, block, collector.bound())
                mask = at_most(measures, collector.bound()) & usable_lanes(tree, block, start, stop)
                if mask:
                    collector.offer(tree, block, measures, mask)
            scanned += end - first
            height, node = 1, node >> 3
        else:
            index = node_index(tree, height, node)
            measures = metric.to_boxes(tree, query, index)
            children = collector.settle_whole(tree, metric, query, height, node, usable_children(tree, index) & ~done)
            store(stack, height * FAN, choose(children, measures, np.inf))
            done = 0

        while height <= top:
            measures = load(stack, height * FAN, FAN)
            nearest = least(measures)
            if not nearest <= collector.bound():
                height, node, came_from = height + 1, node >> 3, node & (FAN - 1)
                continue
            child = lowest_bit(equal(measures, nearest))
            store(stack, height * FAN, choose(~(1 << child), measures, np.inf))
            start, stop = node_positions(tree, height - 1, node * FAN + child)
            if start < stop and (  # only a damaged box leads to a child without points
                nearest < collector.bound()
                or collector.wins_tie(tree.first_records[node_index(tree, height, node) * FAN + child])
            ):
                height, node = height - 1, node * FAN + child
                break
        else:
            if height > tree.height or home == EVERYWHERE:
                break
            top, done = height, 1 << came_from
    return scanned
