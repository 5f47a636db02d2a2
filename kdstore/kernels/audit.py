"""The part of `verify` that visits every point."""

from kdstore.base.arrays import Array, Ints
from kdstore.base.shape import FAN
from kdstore.kernels.jit import at, kernel, signed
from kdstore.kernels.norms import block_values
from kdstore.kernels.partition import hashed
from kdstore.kernels.tree import NO_RECORD, block_range, node_positions, tree_at, usable_lanes
from kdstore.kernels.vector import at_most

SOUND, OUTSIDE, BAD_FIRST_RECORD = range(3)


@kernel
def audit_leaves(handles: Array, program: Ints, start: int, stop: int) -> tuple[int, int]:
    """The first (problem, leaf) among some leaves."""
    tree = tree_at(handles, program)
    for leaf in range(start, stop):
        first, end = node_positions(tree, 0, leaf)
        blocks, lowest = block_range(first, end), NO_RECORD
        for block in range(blocks[0], blocks[1]):
            inside = own = usable_lanes(tree, block, first, end)
            for axis in range(tree.dimensions):
                values, low = (
                    block_values(tree, block, axis),
                    (leaf // FAN * tree.dimensions + axis) * 2 * FAN + leaf % FAN,
                )
                inside &= at_most(tree.boxes[low], values) & at_most(values, tree.boxes[low + FAN])
            if inside != own:
                return OUTSIDE, leaf
        for position in range(first, end):
            lowest = min(lowest, tree.records[at(position)])
        if lowest != tree.first_records[leaf]:
            return BAD_FIRST_RECORD, leaf
    return SOUND, stop


@kernel
def imbalance(records: Array, locator: Array, shift: int, start: int, stop: int) -> tuple[int, int]:
    """Two sums that, over all positions, come to 0 modulo 2^64: the first if each record occurs once, the second
    if the locator, unless empty, agrees too. Unlike ticking records off, this reads memory in order.
    """
    of_records = of_locator = 0
    for index in range(start, stop):
        record = signed(records[at(index)])
        of_records += hashed(record) - hashed(index)
        if len(locator):
            of_locator += hashed(record << 16 | index >> shift) - hashed(index << 16 | locator[at(index)])
    return of_records, of_locator
