"""The tree's shape, which follows from the point count and the leaf size alone: no pointer is stored."""

BLOCK_BITS = 4
BLOCK = 2**BLOCK_BITS  # points stored together, axis by axis
FAN_BITS = 3  # binary levels in a wide node
FAN = 2**FAN_BITS  # its children


def ceil_div(count: int, size: int) -> int:
    """How many groups of `size` it takes to hold `count`."""
    return -(-count // size)


class Shape:
    """A left-balanced tree: every leaf but the last is full, and all lie at one depth.

    Binary node 1 is the root, and node n has the children 2n and 2n + 1.
    """

    def __init__(self, points: int, leaf_size: int) -> None:
        self.points, self.leaf_size = points, leaf_size
        self.leaves, self.blocks = ceil_div(points, leaf_size), ceil_div(points, BLOCK)
        self.depth = (self.leaves - 1).bit_length()  # binary levels above the leaves
        self.height = max(1, ceil_div(self.depth, FAN_BITS))  # wide levels above them
        # At each height from 1, the index of its first wide node; last, the number of wide nodes.
        self.level_starts = [0, 0]
        for height in range(1, self.height + 1):
            self.level_starts.append(self.level_starts[-1] + ceil_div(self.leaves, FAN**height))
        # A record's locator is its position without this many low bits, so that it fits 16 bits.
        self.locator_shift = max(0, (points - 1).bit_length() - 16)

    def positions(self, node: int) -> tuple[int, int, int]:
        """A binary node's points as (start, middle, stop): its right child begins at middle."""
        level = node.bit_length() - 1
        span = self.leaf_size << (self.depth - level)
        start = (node - (1 << level)) * span
        return min(start, self.points), min(start + span // 2, self.points), min(start + span, self.points)
