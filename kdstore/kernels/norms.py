"""Norms for the traversal. Each measures a query against 16 points, or 8 boxes, at once, in tree space.

A measure is the value that neighbours are ranked by: the sum of squared gaps for p = 2, else the distance.
Boxes take the same steps as points and rounding is monotone, so their bounds hold exactly.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kdstore.base.arrays import Floats
from kdstore.base.shape import BLOCK, FAN
from kdstore.kernels.jit import at, inline, out_of_line, signed, with_methods
from kdstore.kernels.tree import Tree
from kdstore.kernels.vector import Lanes, at_most, choose, greater, lesser, load, lowest_bit, splat, widen

MARGIN = 1e-9  # far above the rounding of a sum of 4,096 powers


@inline
def box_sides(tree: Tree, index: int, axis: int) -> tuple[Lanes, Lanes]:
    start = (index * tree.dimensions + axis) * 2 * FAN
    return widen(load(tree.boxes, start, FAN)), widen(load(tree.boxes, start + FAN, FAN))


@inline
def block_values(tree: Tree, block: int, axis: int) -> Lanes:
    return widen(load(tree.points, (block * tree.dimensions + axis) * BLOCK, BLOCK))


def _summed_squares(gaps: Any) -> Any:
    """Over the axes, in order. The first three are spelled out, as a loop would cost as much as they do."""

    @inline
    def summed(tree: Tree, query: Floats, number: int) -> Lanes:
        total = _squared(gaps(tree, query, number, signed(0)))
        if tree.dimensions > 1:
            total = total + _squared(gaps(tree, query, number, signed(1)))
        if tree.dimensions > 2:
            total = total + _squared(gaps(tree, query, number, signed(2)))
        for axis in range(3, tree.dimensions):
            total = total + _squared(gaps(tree, query, number, axis))
        return total

    return summed


@inline
def _squared(gaps: Lanes) -> Lanes:
    return gaps * gaps


@inline
def _point_gaps(tree: Tree, query: Floats, block: int, axis: int) -> Lanes:
    return block_values(tree, block, axis) - query[at(axis)]


@inline
def _nearest_gaps(tree: Tree, query: Floats, index: int, axis: int) -> Lanes:
    low, high = box_sides(tree, index, axis)
    return greater(low, lesser(high, query[at(axis)])) - query[at(axis)]


@inline
def _farthest_gaps(tree: Tree, query: Floats, index: int, axis: int) -> Lanes:
    low, high = box_sides(tree, index, axis)
    return greater(high - query[at(axis)], query[at(axis)] - low)


_to_points, _to_boxes, _across_boxes = map(_summed_squares, (_point_gaps, _nearest_gaps, _farthest_gaps))


@with_methods
class Euclidean(NamedTuple):
    """The common case, with nothing in its loops that it does not need."""

    p: float = 2.0

    def to_points(self, tree: Tree, query: Floats, block: int, bound: float) -> Lanes:
        """Each point's measure; for one beyond `bound`, any value beyond it."""
        return _to_points(tree, query, block)

    def to_boxes(self, tree: Tree, query: Floats, index: int) -> Lanes:
        """No point in each child's box measures less."""
        return _to_boxes(tree, query, index)

    def across_boxes(self, tree: Tree, query: Floats, index: int) -> Lanes:
        """No point in each child's box measures more."""
        return _across_boxes(tree, query, index)


@with_methods
class Minkowski(NamedTuple):
    """Any p, in a space whose axes may wrap. The query is a box: its high corner starts at `corner`.

    With `corner` 0 that box is a point; a box query is a real one, with p = inf and radius 0.
    """

    p: float
    periods: Floats  # inf where an axis does not wrap
    corner: int
    spread: float  # dimensions ** (1 / p)

    def to_points(self, tree: Tree, query: Floats, block: int, bound: float) -> Lanes:
        total = largest = splat(0.0, BLOCK)
        for axis in range(tree.dimensions):
            values = block_values(tree, block, axis)
            gap = greater(greater(values - query[at(self.corner + axis)], query[at(axis)] - values), 0.0)
            gap = lesser(gap, self.periods[at(axis)] - gap)
            total, largest = total + (gap * gap if self.p == 2 else gap), greater(largest, gap)
        measures = lower_bound(self, tree, total, largest)
        if needs_powers(self.p):
            mask = at_most(measures, bound)
            while mask:
                lane = lowest_bit(mask)
                mask &= mask - 1
                measures = choose(~(1 << lane), measures, power_distance(self, tree, query, block, lane))
        return measures

    def to_boxes(self, tree: Tree, query: Floats, index: int) -> Lanes:
        total, largest = box_gaps(self, tree, query, index, False)
        return lower_bound(self, tree, total, largest)

    def across_boxes(self, tree: Tree, query: Floats, index: int) -> Lanes:
        total, largest = box_gaps(self, tree, query, index, True)
        if needs_powers(self.p):
            return lesser(total, largest * self.spread) * (1 + MARGIN)
        return largest if self.p == np.inf else total


Norm = Euclidean | Minkowski


@inline
def needs_powers(p: float) -> bool:
    return p != 1 and p != 2 and p != np.inf


@inline
def box_gaps(norm: Minkowski, tree: Tree, query: Floats, index: int, farthest: bool) -> tuple[Lanes, Lanes]:
    """Over the axes, the sum and the largest of the gaps to each box's nearest point, or to its farthest."""
    total = largest = splat(0.0, FAN)
    for axis in range(tree.dimensions):
        low, high = box_sides(tree, index, axis)
        start, end = query[at(axis)], query[at(norm.corner + axis)]
        near, far = greater(greater(low - end, start - high), 0.0), greater(greater(high - end, start - low), 0.0)
        # Going round the back, the far side is the near one.
        direct, other = (far, near) if farthest else (near, far)
        gap = lesser(direct, norm.periods[at(axis)] - other)
        total, largest = total + (gap * gap if norm.p == 2 else gap), greater(largest, gap)
    return total, largest


@inline
def lower_bound(norm: Minkowski, tree: Tree, total: Lanes, largest: Lanes) -> Lanes:
    """The measure itself for p of 1, 2 and inf; otherwise the bound that Hölder's inequality gives."""
    if needs_powers(norm.p):
        return greater(largest, total * (norm.spread / tree.dimensions * (1 - MARGIN)))
    return largest if norm.p == np.inf else total


@inline
def power_distance(norm: Minkowski, tree: Tree, query: Floats, block: int, lane: int) -> float:
    """One point's distance. Gaps are divided by the largest, so that no power overflows."""
    out_of_line()
    largest = total = 0.0
    for summing in (False, True):
        for axis in range(tree.dimensions):
            gap = abs(tree.points[at((block * tree.dimensions + axis) * BLOCK + lane)] - query[at(axis)])
            gap = min(gap, norm.periods[at(axis)] - gap)
            if not summing:
                largest = max(largest, gap)
            elif gap > 0:
                total += math.pow(gap / largest, norm.p)
    return largest * math.pow(total, 1 / norm.p)
