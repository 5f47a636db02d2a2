"""The loops that send points and queries to shards, and merge the shards' answers."""

from typing import Any, NamedTuple

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints
from kdstore.base.shape import FAN
from kdstore.kernels.batch import answer_span
from kdstore.kernels.jit import at, inline, kernel
from kdstore.kernels.norms import Norm
from kdstore.kernels.vector import at_most, below, choose, equal, least, lowest_bit, prefetch

AHEAD = 6  # queries between a prefetch and its use


class Extents(NamedTuple):
    """The shards' boxes, laid out as a tree's wide nodes, so that the tree's own norms measure them.

    A set of shards is a mask: a byte for each group of eight.
    """

    boxes: Floats  # [group][axis][low, high][8]
    dimensions: int
    lanes: Ints  # [group] a bit for each shard that exists
    first_rows: Ints  # [shard] its lowest row


class Lists(NamedTuple):
    """For each query, hits ranked by (measure, row), with the missing ones last."""

    measures: Floats  # flat
    rows: Ints
    offsets: Ints  # (m + 1,); empty for `width` each
    width: int


span_of: Any = answer_span  # it reads only the offsets and the width


@kernel
def find_cells(axes: Ints, values: Floats, cut_rows: Ints, points: Floats, rows: Ints, cells: Array) -> None:
    for point in range(len(points)):
        first, end = 0, len(axes)
        while end - first > 1:
            middle = (first + end) >> 1
            value, cut = points[at(point), at(axes[at(middle)])], values[at(middle)]
            right = (value > cut) | ((value == cut) & (rows[at(point)] >= cut_rows[at(middle)]))
            first, end = first + right * (middle - first), middle + right * (end - middle)
        cells[at(point)] = first


@kernel
def mark_homes(extents: Any, norm: Norm, points: Floats, masks: Array, start: int, stop: int) -> None:
    """Mark each query's nearest shard in `masks`, which is (groups, m) and starts as zeros."""
    for query in range(start, stop):
        best, home, lane = np.inf, 0, 0
        for group in range(len(masks)):
            measures = choose(extents.lanes[at(group)], norm.to_boxes(extents, points[at(query)], group), np.inf)
            nearest = least(measures)
            if nearest < best:
                best, home, lane = nearest, group, lowest_bit(equal(measures, nearest))
        masks[at(home), at(query)] = 1 << lane


@kernel
def mark_reached(
    extents: Any, norm: Norm, points: Floats, bounds: Floats, last_rows: Ints, masks: Array, start: int, stop: int
) -> None:
    """Replace the shards that each query has visited by the others that may hold a hit before (bound, last row)."""
    for query in range(start, stop):
        bound = bounds[at(query)]
        for group in range(len(masks)):
            measures = norm.to_boxes(extents, points[at(query)], group)
            reached = at_most(measures, bound) & extents.lanes[at(group)] & ~np.int64(masks[at(group), at(query)])
            touched = reached & ~below(measures, bound)
            while touched:
                lane = lowest_bit(touched)
                touched &= touched - 1
                if extents.first_rows[at(group * FAN + lane)] > last_rows[at(query)]:
                    reached &= ~(1 << lane)
            masks[at(group), at(query)] = reached


@kernel
def place_hits(
    found: Lists, queries: Ints, into: Lists, missing: int, bounds: Floats, last_rows: Ints, start: int, stop: int
) -> None:
    """Give queries their first lists, and lower the bound of those that are full."""
    for turn in range(start, stop):
        first, end = span_of(into, queries[at(min(turn + AHEAD, stop - 1))])
        for place in (first, end - 1):
            prefetch(into.measures, place)
            prefetch(into.rows, place)
        query = queries[at(turn)]
        (first, end), (source, source_end) = span_of(into, query), span_of(found, turn)
        for rank in range(source_end - source):
            into.measures[at(first + rank)] = found.measures[at(source + rank)]
            into.rows[at(first + rank)] = found.rows[at(source + rank)]
        for place in range(first + source_end - source, end):
            into.measures[at(place)], into.rows[at(place)] = np.inf, missing
        if first == end:
            bounds[at(query)] = -1.0
        elif into.rows[at(end - 1)] != missing:
            bounds[at(query)], last_rows[at(query)] = into.measures[at(end - 1)], into.rows[at(end - 1)]


@inline
def ranks_before(lists: Lists, place: int, other: Lists, other_place: int) -> bool:
    measure, rival = lists.measures[at(place)], other.measures[at(other_place)]
    return measure < rival or (measure == rival and lists.rows[at(place)] < other.rows[at(other_place)])


@kernel
def merge_hits(found: Lists, queries: Ints, into: Lists, start: int, stop: int) -> None:
    """Merge in place: count how many of the new hits get in, then fill each list from its end."""
    for turn in range(start, stop):
        (first, end), (source, source_end) = span_of(into, queries[at(turn)]), span_of(found, turn)
        new, old = source, end
        while new < source_end and ranks_before(found, new, into, old - 1):
            new, old = new + 1, old - 1
        while new > source:
            end -= 1
            if old > first and ranks_before(found, new - 1, into, old - 1):
                old -= 1
                into.measures[at(end)], into.rows[at(end)] = into.measures[at(old)], into.rows[at(old)]
            else:
                new -= 1
                into.measures[at(end)], into.rows[at(end)] = found.measures[at(new)], found.rows[at(new)]
