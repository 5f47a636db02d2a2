"""The tree's shape, which follows from the point count and the leaf size alone: no pointer is stored."""

from dataclasses import dataclass
from functools import cached_property

BLOCK_BITS = 4
BLOCK = 2**BLOCK_BITS  # points stored together, axis by axis
FAN_BITS = 3  # binary levels in a wide node
FAN = 2**FAN_BITS  # its children


def ceil_div(count: int, size: int) -> int:
    """How many groups of `size` it takes to hold `count`."""
    return -(-count // size)


@dataclass(frozen=True)
class Shape:
    """A left-balanced tree: every leaf but the last is full, and all lie at one depth.

    Binary node 1 is the root, and node n has the children 2n and 2n + 1.
    """

    points: int
    leaf_size: int

    @property
    def leaves(self) -> int:
        return ceil_div(self.points, self.leaf_size)

    @cached_property
    def blocks(self) -> int:
        return ceil_div(self.points, BLOCK)

    @cached_property
    def depth(self) -> int:
        """Binary levels above the leaves."""
        return (self.leaves - 1).bit_length()

    @cached_property
    def height(self) -> int:
        """Wide levels above the leaves."""
        return max(1, ceil_div(self.depth, FAN_BITS))

    @cached_property
    def level_starts(self) -> tuple[int, ...]:
        """At each height from 1, the index of its first wide node; last, the number of wide nodes."""
        starts = [0, 0]
        for height in range(1, self.height + 1):
            starts.append(starts[-1] + ceil_div(self.leaves, FAN**height))
        return tuple(starts)

    @cached_property
    def locator_shift(self) -> int:
        """A record's locator is its position without this many low bits, so that it fits 16 bits."""
        return max(0, (self.points - 1).bit_length() - 16)

    def positions(self, node: int) -> tuple[int, int, int]:
        """A binary node's points as (start, middle, stop): its right child begins at middle."""
        level = node.bit_length() - 1
        span = self.leaf_size << (self.depth - level)
        start = (node - (1 << level)) * span
        return min(start, self.points), min(start + span // 2, self.points), min(start + span, self.points)
