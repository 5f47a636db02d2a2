"""The collector that counts the points within a fixed bound, and can list their records."""

from typing import Any, NamedTuple

from kdstore.base.arrays import Floats, Ints
from kdstore.base.shape import BLOCK, FAN
from kdstore.kernels.jit import at, inline, with_methods
from kdstore.kernels.tree import Tree, block_range, node_index, node_positions, usable_lanes
from kdstore.kernels.vector import Lanes, at_most, count_bits, first_lanes, lowest_bit


@with_methods
class Tally(NamedTuple):
    limit: float
    total: Ints  # (1,)
    listed: Ints  # empty only to count; otherwise the first records found in the window
    window: tuple[int, int]
    first_position: int  # the points before it do not count, so that each pair of the tree's own is met once
    hurried: bool  # the traversal must see every block that costs time, so that it can give up

    def bound(self) -> float:
        return self.limit

    def offer(self, tree: Tree, block: int, measures: Lanes, usable: int) -> None:
        if block * BLOCK < self.first_position:
            usable &= ~first_lanes(min(self.first_position - block * BLOCK, BLOCK))
        add_lanes(self, tree, block, usable & at_most(measures, self.limit))

    def children_to_visit(self, tree: Tree, norm: Any, query: Floats, height: int, node: int, children: int) -> int:
        """A child that lies wholly inside is taken without reading its points, unless each has to be tested."""
        if self.first_position:
            start, stop = node_positions(tree, height - 1, node * FAN)
            return children & ~first_lanes(min(max(self.first_position - start, 0) // (stop - start), FAN))
        by_size = len(self.listed) == 0 and len(tree.passing) == 0
        if len(tree.filter.program) or (self.hurried and not by_size):
            return children
        inside = children & at_most(norm.across_boxes(tree, query, node_index(tree, height, node)), self.limit)
        children &= ~inside
        while inside:
            start, stop = node_positions(tree, height - 1, node * FAN + lowest_bit(inside))
            inside &= inside - 1
            if by_size:
                self.total[0] += max(stop - start, 0)
            elif start < stop:
                first, end = block_range(start, stop)
                for block in range(first, end):
                    add_lanes(self, tree, block, usable_lanes(tree, block, start, stop))
        return children

    def wins_tie(self, tree: Tree, measure: float, record: int) -> bool:
        return measure <= self.limit


@inline
def add_lanes(tally: Tally, tree: Tree, block: int, mask: int) -> None:
    if len(tally.listed) == 0:
        tally.total[0] += count_bits(mask)
        return
    while mask:
        record = tree.records[at(block * BLOCK + lowest_bit(mask))]
        mask &= mask - 1
        if tally.window[0] <= record < tally.window[1]:
            if tally.total[0] < len(tally.listed):
                tally.listed[at(tally.total[0])] = record
            tally.total[0] += 1
