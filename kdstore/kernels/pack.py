"""From arranged slots to the arrays that searches read."""

import numpy as np

from kdstore.base.arrays import Array, Ints
from kdstore.base.shape import BLOCK, FAN
from kdstore.kernels.jit import at, kernel
from kdstore.kernels.partition import QUAD, Slots, record_at
from kdstore.kernels.tree import NO_RECORD, position_of
from kdstore.kernels.vector import greater, lesser, load, store


@kernel
def pack_leaves(
    slots: Slots, leaf_size: int, points: Array, records: Array, boxes: Array, first_records: Array, sides: Array
) -> None:
    """Fill (blocks, dimensions, 16) points, their records, and the wide nodes just above these leaves."""
    (count, width), dimensions = slots.values.shape, points.shape[1]
    for block in range(len(points)):
        first, lanes = block * BLOCK, min(BLOCK, count - block * BLOCK)
        for axis in range(dimensions):
            for lane in range(BLOCK):
                points[at(block), at(axis), at(lane)] = slots.values[at(first + min(lane, lanes - 1)), at(axis)]
    for leaf in range(len(boxes) * FAN):
        node, child = at(leaf // FAN), at(leaf % FAN)
        start, stop = leaf * leaf_size, min((leaf + 1) * leaf_size, count)
        lowest = NO_RECORD
        for slot in range(start, stop):
            records[at(slot)] = record = record_at(slots, slot)
            lowest = min(lowest, record)
        first_records[node, child] = lowest
        for quad in range(0, dimensions, QUAD):
            low = high = load(slots.values, min(start, count - 1) * width + quad, QUAD)
            for slot in range(start, stop):
                point = load(slots.values, slot * width + quad, QUAD)
                low, high = lesser(point, low), greater(point, high)
            store(sides, 0, low)
            store(sides, QUAD, high)
            for axis in range(quad, min(quad + QUAD, dimensions)):
                boxes[node, at(axis), 0, child] = sides[at(axis - quad)] if start < stop else np.inf
                boxes[node, at(axis), 1, child] = sides[at(QUAD + axis - quad)] if start < stop else -np.inf


@kernel
def enclose_nodes(boxes: Array, first_records: Array, parent_boxes: Array, parent_records: Array) -> None:
    """Fill a level of wide nodes from the level below. A child that does not exist gets an empty box."""
    for node in range(len(parent_boxes) * FAN):
        parent, place, children = at(node // FAN), at(node % FAN), FAN if node < len(boxes) else 0
        lowest = NO_RECORD
        for child in range(children):
            lowest = min(lowest, first_records[at(node), at(child)])
        parent_records[parent, place] = lowest
        for axis in range(boxes.shape[1]):
            low, high = np.inf, -np.inf
            for child in range(children):  # unlike min and max, these pass on a damaged box's NaN
                low = np.minimum(boxes[at(node), at(axis), 0, at(child)], low)
                high = np.maximum(boxes[at(node), at(axis), 1, at(child)], high)
            parent_boxes[parent, at(axis), 0, place], parent_boxes[parent, at(axis), 1, place] = low, high


@kernel
def fill_locator(records: Array, first_position: int, shift: int, first_record: int, locator: Array) -> None:
    """Note the position's high bits for those records that `locator` covers."""
    for index in range(len(records)):
        place = at(records[at(index)] - first_record)
        if place < at(len(locator)):
            locator[place] = (first_position + index) >> shift


@kernel
def gather_points(points: Array, records: Array, locator: Array, shift: int, wanted: Ints, found: Array) -> bool:
    """Copy out the wanted records' coordinates. Returns False if one is not where its locator says."""
    for index in range(len(wanted)):
        record = wanted[at(index)] if 0 <= wanted[at(index)] < len(records) else 0  # any point, for a missing one
        position = position_of(records, locator, shift, record)
        if position < 0:
            return False
        for axis in range(points.shape[1]):
            found[at(index), at(axis)] = points[at(position // BLOCK), at(axis), at(position % BLOCK)]
    return True
