"""The collector that adds up the points between each two of several bounds, as a pair count does."""

from typing import Any, NamedTuple

from kdstore.base.arrays import Floats, Ints
from kdstore.base.shape import BLOCK, FAN
from kdstore.kernels.jit import at, inline, with_methods
from kdstore.kernels.tree import Tree, node_index, node_positions
from kdstore.kernels.vector import Lanes, at_most, count_bits, lowest_bit


@with_methods
class Shells(NamedTuple):
    bounds: Floats  # ascending
    totals: Floats  # for each bound, of the points within it and beyond the one before
    queries: Ints  # by member
    query_weights: Floats  # by query; empty if each is 1
    weights: Floats  # by record; empty if each is 1

    def bound(self, member: int) -> float:
        return self.bounds[at(len(self.bounds) - 1)]

    def offer(self, tree: Tree, member: int, block: int, measures: Lanes) -> bool:
        shell, within = len(self.bounds) - 1, at_most(measures, self.bound(member))
        while within:
            inner = within & at_most(measures, self.bounds[at(shell - 1)]) if shell else 0
            self.totals[at(shell)] += _query_weight(self, member) * _weight_of(
                self.weights, tree, block, within & ~inner
            )
            within, shell = inner, shell - 1
        return False

    def digest(self, members: int) -> None:
        pass

    def children_to_visit(
        self, tree: Tree, norm: Any, member: int, query: Floats, height: int, node: int, children: int
    ) -> int:
        """A child that lies wholly in one shell counts by its size."""
        index, shell = node_index(tree, height, node), len(self.bounds) - 1
        farthest = norm.across_boxes(tree, query, index)
        inside = 0 if len(self.weights) else children & at_most(farthest, self.bounds[at(shell)])
        while inside:
            reaching_in = at_most(norm.to_boxes(tree, query, index), self.bounds[at(shell - 1)]) if shell else 0
            whole = inside & ~reaching_in
            children &= ~whole
            while whole:
                start, stop = node_positions(tree, height - 1, node * FAN + lowest_bit(whole))
                self.totals[at(shell)] += _query_weight(self, member) * max(stop - start, 0)
                whole &= whole - 1
            shell -= 1
            inside = inside & reaching_in & at_most(farthest, self.bounds[at(shell)]) if shell >= 0 else 0
        return children

    def may_tie(self, member: int, measure: float) -> bool:
        return False

    def wins_tie(self, member: int, measure: float, record: int) -> bool:
        return True


@inline
def _query_weight(shells: Shells, member: int) -> float:
    return shells.query_weights[at(shells.queries[at(member)])] if len(shells.query_weights) else 1.0


@inline
def _weight_of(weights: Floats, tree: Tree, block: int, mask: int) -> float:
    if not len(weights):
        return float(count_bits(mask))
    total = 0.0
    while mask:
        record = tree.records[at(block * BLOCK + lowest_bit(mask))]
        total += weights[at(record)] if record < len(weights) else 0.0
        mask &= mask - 1
    return total
