"""The collector that counts the points within a fixed bound, and can list them."""

from typing import Any, NamedTuple

from kdstore.base.arrays import Floats, Ints
from kdstore.base.shape import BLOCK, FAN
from kdstore.kernels.jit import at, inline, with_methods
from kdstore.kernels.order import QUERY_BITS
from kdstore.kernels.tree import Tree, block_range, node_index, node_positions, usable_lanes
from kdstore.kernels.vector import Lanes, at_most, count_bits, first_lanes, lowest_bit


@with_methods
class Tally(NamedTuple):
    limits: Floats  # by member
    queries: Ints  # by member
    counts: Ints  # by member; or, with a list, one for all
    listed: Ints  # empty only to count; otherwise the first hits in the window, each a query and then its record
    window: tuple[int, int]
    are_own: bool  # each query is a position and counts only later ones, so that a pair of the tree's is met once
    hurried: bool  # the traversal must see every block that costs time, so that it can give up

    def bound(self, member: int) -> float:
        return self.limits[at(member)]

    def offer(self, tree: Tree, member: int, block: int, measures: Lanes) -> bool:
        lanes = at_most(measures, self.limits[at(member)])
        if self.are_own:
            lanes &= ~first_lanes(min(max(self.queries[at(member)] + 1 - block * BLOCK, 0), BLOCK))
        _add_lanes(self, tree, member, block, lanes)
        return False

    def digest(self, members: int) -> None:
        pass

    def children_to_visit(
        self, tree: Tree, norm: Any, member: int, query: Floats, height: int, node: int, children: int
    ) -> int:
        """A child that lies wholly inside is taken without reading its points, unless each has to be tested."""
        if self.are_own:
            start, stop = node_positions(tree, height - 1, node * FAN)
            return children & ~first_lanes(min(max(self.queries[at(member)] + 1 - start, 0) // (stop - start), FAN))
        by_size = len(self.listed) == 0 and len(tree.passing) == 0
        if len(tree.filter.program) or (self.hurried and not by_size):
            return children
        farthest = norm.across_boxes(tree, query, node_index(tree, height, node))
        inside = children & at_most(farthest, self.limits[at(member)])
        children &= ~inside
        while inside:
            start, stop = node_positions(tree, height - 1, node * FAN + lowest_bit(inside))
            inside &= inside - 1
            if by_size:
                self.counts[at(member)] += max(stop - start, 0)
            elif start < stop:
                first, end = block_range(start, stop)
                for block in range(first, end):
                    _add_lanes(self, tree, member, block, usable_lanes(tree, block, start, stop))
        return children

    def may_tie(self, member: int, measure: float) -> bool:
        return False

    def wins_tie(self, member: int, measure: float, record: int) -> bool:
        return True


@inline
def _add_lanes(tally: Tally, tree: Tree, member: int, block: int, lanes: int) -> None:
    if len(tally.listed) == 0:
        tally.counts[at(member)] += count_bits(lanes)
        return
    count, query = tally.counts[0], tally.queries[at(member)] << QUERY_BITS
    while lanes:
        record = tree.records[at(block * BLOCK + lowest_bit(lanes))]
        lanes &= lanes - 1
        if tally.window[0] <= record < tally.window[1]:
            if count < len(tally.listed):
                tally.listed[at(count)] = query | record
            count += 1
    tally.counts[0] = count
