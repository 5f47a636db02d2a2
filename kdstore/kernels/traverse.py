"""The one traversal. The norm and the collector are plugged in at compile time.

Each query backtracks through its own nearest boxes, as in the textbook. But a team of queries takes each kind of step
together, in a loop without an unpredictable branch, so the processor overlaps their work and their waits for memory.
"""

from typing import Any, Protocol

import numpy as np

from kdstore.base.arrays import Floats
from kdstore.base.shape import BLOCK, BLOCK_BITS, FAN, FAN_BITS
from kdstore.kernels.filters import passing_lanes, start_fetching
from kdstore.kernels.jit import Struct, at, inline, out_of_line, structure
from kdstore.kernels.memory import is_set
from kdstore.kernels.norms import Norm
from kdstore.kernels.tree import (
    ALL_LANES,
    Tree,
    as_one_leaf,
    block_range,
    node_index,
    node_positions,
    place_in_parent,
    usable_children,
    usable_lanes,
    with_usual_shapes,
)
from kdstore.kernels.vector import (
    LINE,
    Lanes,
    any_at_most,
    at_most,
    choose,
    count_bits,
    equal,
    least,
    load,
    lowest_bit,
    prefetch,
    store,
    take_lowest,
)

FROM_HOME, FROM_ROOT, SCAN_ALL = range(3)  # how a search starts; the last ignores the tree

ENDLESS = 2**62  # as a patience, and as the number of blocks that an interrupted search has scanned

FETCHED_POINTS, FETCHED_AXES = 32, 3  # of a leaf; the processor holds only so many requests
HEIGHTS = 12  # 2^32 leaves are 11 wide levels high, and a leaf has height 0

# A set of members is a mask. Lists of them were slower, as a load waits until each store before it has its address.
TEAM_SIZE = 64

TEAM = structure(
    # By height, member and child: the least that any point in the child's box can measure.
    boxes=(np.float64, (HEIGHTS, TEAM_SIZE, FAN)),
    measures=(np.float64, (TEAM_SIZE, BLOCK)),  # by member: of its latest block, with inf for an unusable lane
    waiting=(np.int64, (HEIGHTS, TEAM_SIZE)),  # by height and member: the children that wait for a visit
    nodes=(np.int64, (HEIGHTS, TEAM_SIZE)),  # by height and member: where it stands
    members=(np.int64, HEIGHTS),  # by height: those that have work there
    # By member: the number of its query, its home leaf, its bound at the start, and a count for the collector.
    queries=(np.int64, TEAM_SIZE),
    homes=(np.int64, TEAM_SIZE),
    reaches=(np.float64, TEAM_SIZE),
    counts=(np.int64, TEAM_SIZE),
    size=np.int64,
)


class Collector(Protocol):
    """It keeps the answers of all members of a team."""

    def bound(self, member: int) -> float:
        """The largest measure that can still matter."""

    def offer(self, tree: Tree, member: int, block: int, measures: Lanes) -> bool:
        """Take a block's points that are within the bound, as at least one is. Returns whether they need digesting."""

    def digest(self, members: int) -> None:
        """Finish some members' offers."""

    def children_to_visit(
        self, tree: Tree, norm: Any, member: int, query: Floats, height: int, node: int, children: int
    ) -> int:
        """Deal with those of a node's children that need no visit, and return the others. Both are masks."""

    def may_tie(self, member: int, measure: float) -> bool:
        """Whether a measure within the bound is so near it that the record may decide."""

    def wins_tie(self, member: int, measure: float, record: int) -> bool:
        """Whether such a point would be taken."""


@inline
def traverse(
    tree: Tree,
    points: Floats,
    norm: Norm,
    collector: Collector,
    team: Struct,
    start: int,
    patience: int,
    interrupt: int,
) -> int:
    """Offer the collector every point within each member's bound.

    A member starts at its home leaf, which gives a tight bound at once, and climbs. At each ancestor it searches the
    other children. Gives up after `patience` blocks; returns the number of blocks scanned.
    """
    if start == SCAN_ALL:
        tree = as_one_leaf(tree)
    scanned, first_top = 0, tree.height if start == FROM_ROOT else 0
    for top in range(first_top, tree.height + 1):
        _climb_to(team, top)
        height = top
        while True:
            if height == 0:
                scanned += _scan_leaves(tree, points, norm, collector, team, interrupt)
                if scanned >= patience:
                    return scanned
                height = 1
            else:
                _line_up_children(tree, points, norm, collector, team, height, first_top < height == top)
                if height == 1 and scanned and len(tree.filter.program):
                    _start_fetching_leaves(tree, team)
            while height <= top and not _choose_children(tree, collector, team, height):
                height += 1
            if height > top:
                break
            height -= 1
    return scanned


@inline
def _climb_to(team: Struct, height: int) -> None:
    """Put every member at its home's ancestor of that height."""
    for member in range(team.size):
        team.nodes[at(height), at(member)] = team.homes[at(member)] >> FAN_BITS * height
    team.members[at(height)] = (2 << team.size - 1) - 1


@with_usual_shapes
@inline
def _line_up_children(
    tree: Tree, points: Floats, norm: Norm, collector: Collector, team: Struct, height: int, has_climbed: bool
) -> None:
    """Measure the children of each member's node. A member stays at this height only if one is within its bound."""
    members, staying = team.members[at(height)], 0
    while members:
        member, members = take_lowest(members)
        query, node = points[at(team.queries[at(member)])], team.nodes[at(height), at(member)]
        index = node_index(tree, height, node)
        children = usable_children(tree, index)
        if has_climbed:
            children &= ~(1 << place_in_parent(team.homes[at(member)] >> FAN_BITS * (height - 1)))
        children = collector.children_to_visit(tree, norm, member, query, height, node, children)
        measures = norm.to_boxes(tree, query, index)
        children &= at_most(measures, collector.bound(member))
        store(team.boxes[at(height), at(member)], 0, measures)
        team.waiting[at(height), at(member)] = children
        staying |= (children != 0) << member
    team.members[at(height)] = staying


@inline
def _choose_children(tree: Tree, collector: Collector, team: Struct, height: int) -> bool:
    """Send each member down to its nearest waiting child that can still matter. Returns False if none has one."""
    going, last_child = 0, tree.leaves - 1 >> FAN_BITS * (height - 1)
    while team.members[at(height)] and not going:
        members, staying = team.members[at(height)], 0
        while members:
            member, members = take_lowest(members)
            node, bound = team.nodes[at(height), at(member)], collector.bound(member)
            measures = _waiting_boxes(team, height, member)
            nearest = least(measures)
            lane = lowest_bit(equal(measures, nearest))
            team.waiting[at(height), at(member)] = others = at_most(measures, bound) & ~(1 << lane)
            child = node * FAN + lane
            matters = (nearest <= bound) & (child <= last_child)  # only a damaged box leads past the last
            if matters & collector.may_tie(member, nearest):
                # The box lies at the bound, or nearly. It matters only if its lowest record could win the tie.
                first_record = tree.first_records[at(node_index(tree, height, node) * FAN + lane)]
                matters = collector.wins_tie(member, nearest, first_record)
            team.nodes[at(height - 1), at(member)] = child
            going |= matters << member
            staying |= (others != 0) << member
        team.members[at(height)] = staying
    team.members[at(height - 1)] = going
    if team.size == 1 and height == 1 and team.members[1]:  # it has nobody to share its waits for memory with
        measures = _waiting_boxes(team, 1, 0)
        runner_up = team.nodes[1, 0] * FAN + lowest_bit(equal(measures, least(measures)))
        _start_fetching_block(tree, runner_up * tree.leaf_size >> BLOCK_BITS)
    return going != 0


@inline
def _waiting_boxes(team: Struct, height: int, member: int) -> Lanes:
    return choose(team.waiting[at(height), at(member)], load(team.boxes[at(height), at(member)], 0, FAN), np.inf)


@inline
def _scan_leaves(tree: Tree, points: Floats, norm: Norm, collector: Collector, team: Struct, interrupt: int) -> int:
    """Offer each member the candidates in its leaf, a block at a time. Returns the number of blocks."""
    latest_start = BLOCK - 1 if tree.leaf_size % BLOCK else 0  # of a leaf, within its first block
    steps = block_range(0, min(latest_start + tree.leaf_size, tree.size))[1]
    for step in range(steps):
        if is_set(interrupt):
            return ENDLESS
        members, digesting = _measure_blocks(tree, points, norm, collector, team, step), 0
        while members:
            member, members = take_lowest(members)
            block, measures = _block_of(tree, team, member, step), load(team.measures[at(member)], 0, BLOCK)
            if len(tree.filter.program):  # a test costs more than a measure, so only candidates get one
                lanes = passing_lanes(tree.filter, tree.records, block, at_most(measures, collector.bound(member)))
                if not lanes:
                    continue
                measures = choose(lanes, measures, np.inf)
            digesting |= collector.offer(tree, member, block, measures) << member
        collector.digest(digesting)
    return steps * count_bits(team.members[0])


@inline
def _block_of(tree: Tree, team: Struct, member: int, step: int) -> int:
    return (team.nodes[0, at(member)] * tree.leaf_size >> BLOCK_BITS) + step


@with_usual_shapes
@inline
def _measure_blocks(tree: Tree, points: Floats, norm: Norm, collector: Collector, team: Struct, step: int) -> int:
    """Measure one block of each member's leaf. Returns the members that found a candidate."""
    members, finders = team.members[0], 0
    while members:
        member, members = take_lowest(members)
        start, block = team.nodes[0, at(member)] * tree.leaf_size, _block_of(tree, team, member, step)
        if block * BLOCK < min(start + tree.leaf_size, tree.size):
            prefetch(tree.records, block * BLOCK)
            if step == 0:
                _start_fetching_block(tree, block + 1)
            bound = collector.bound(member)
            measures = norm.to_points(tree, points[at(team.queries[at(member)])], block, bound)
            lanes = usable_lanes(tree, block, start, start + tree.leaf_size)
            if lanes != ALL_LANES:
                measures = choose(lanes, measures, np.inf)
            store(team.measures[at(member)], 0, measures)
            finders |= any_at_most(measures, bound) << member
    return finders


@inline
def _start_fetching_block(tree: Tree, block: int) -> None:
    for value in range(0, FETCHED_AXES * BLOCK, LINE):
        prefetch(tree.points, block * tree.dimensions * BLOCK + value)


@inline
def _start_fetching_leaves(tree: Tree, team: Struct) -> None:
    """A lone filtered search that has come so far visits most waiting leaves, and would wait for memory at each."""
    out_of_line()
    if count_bits(team.members[1]) != 1:
        return
    member = at(lowest_bit(team.members[1]))
    for cells_next in range(2):  # the records say where the cells are
        for child in range(FAN):
            start, stop = node_positions(tree, 0, team.nodes[1, member] * FAN + child)
            first, end = block_range(start, min(stop, start + FETCHED_POINTS))
            for block in range(first, end if team.waiting[1, member] >> child & 1 else first):
                if cells_next:
                    start_fetching(tree.filter, tree.records, block, usable_lanes(tree, block, start, stop))
                else:
                    prefetch(tree.records, block * BLOCK)
                    _start_fetching_block(tree, block)
