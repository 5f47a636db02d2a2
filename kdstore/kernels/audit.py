"""The part of `verify` that visits every point."""

from kdstore.arrays import Array
from kdstore.kernels.jit import at, kernel, signed
from kdstore.kernels.tree import NO_RECORD
from kdstore.shape import BLOCK, FAN

SOUND, OUTSIDE, BAD_RECORD, BAD_FIRST_RECORD = range(4)


@kernel
def audit_leaves(
    points: Array,
    records: Array,
    boxes: Array,
    first_records: Array,
    leaf_size: int,
    start: int,
    stop: int,
    seen: Array,
) -> tuple[int, int]:
    """The first (problem, leaf) among some leaves. `seen` has a bit for each record met so far."""
    for leaf in range(start, stop):
        node, child, lowest = leaf // FAN, leaf % FAN, NO_RECORD
        positions = range(leaf * leaf_size, min((leaf + 1) * leaf_size, len(records)))
        for axis in range(points.shape[1]):
            low, high = boxes[node, axis, 0, child], boxes[node, axis, 1, child]
            for position in positions:
                if not low <= points[at(position) // at(BLOCK), at(axis), at(position) % at(BLOCK)] <= high:
                    return OUTSIDE, leaf
        for position in positions:
            record = signed(records[at(position)])
            if record >= len(records) or seen[at(record >> 3)] >> (record & 7) & 1:
                return BAD_RECORD, leaf
            seen[at(record >> 3)] |= 1 << (record & 7)
            lowest = min(lowest, record)
        if lowest != first_records[node, child]:
            return BAD_FIRST_RECORD, leaf
    return SOUND, stop
