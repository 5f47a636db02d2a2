"""Euclidean k-NN for many queries in one pass over the points, for when boxes no longer prune.

A float32 matrix product estimates every squared distance, and only a shortlist is measured exactly.
With x and q centred and scaled into [-1, 1], u = 2^-24 and e = (4 * dimensions + 32) * u, rounding x and q
and summing in any order moves the estimate A from the true D by at most e * (|x|^2 + |q|^2). As
|x|^2 <= 2 * |q|^2 + 2 * D, that is at most 3 * e * |q|^2 + 2 * e * D: `largest_estimate` allows for more than that.
"""

from typing import NamedTuple

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints
from kdstore.base.shape import BLOCK, BLOCK_BITS
from kdstore.base.units import Unit
from kdstore.kernels.batch import NO_SUCH_RECORD, answer_span, answers_in, mark_missing
from kdstore.kernels.jit import Struct, at, inline, kernel, out_of_line, structure
from kdstore.kernels.ladder import LADDER, LADDER_K, climb_ladder, reset_ladder
from kdstore.kernels.memory import is_set
from kdstore.kernels.norms import Euclidean, block_values
from kdstore.kernels.pool import (
    CUTOFF,
    NO_PAGE,
    POOL,
    Pool,
    add_block,
    add_candidate,
    cut_back_if_full,
    reset_pool,
    sort_pool,
    write_pool,
)
from kdstore.kernels.tree import Tree, block_range, tree_at, usable_lanes
from kdstore.kernels.vector import (
    at_most,
    count_bits,
    greater,
    load,
    lowest_bit,
    multiply_add,
    narrow,
    splat,
    store,
    widen,
)

GROUP = 6  # queries against one block: 12 of AVX2's 16 registers
SHORTLIST = 256  # the length at which a shortlist is weeded
STILL_LONG = SHORTLIST * 3 // 4  # if weeding leaves more, it is measured, or it would soon be weeded again
FIRST_BLOCKS = 16  # these pass in full only because there is no bound yet
FLOAT32_ROUNDING = 2.0**-24
FLOAT32_UNDERFLOW = 1e-30  # squares below this may vanish

# One query of a sweep.
MEMBER = structure(
    squared_length=np.float64,  # |q|^2
    kth_estimate=np.float64,  # the k-th best estimate so far is at most this
    blocks_passed=np.int64,
    listed=np.int64,  # the shortlist's length
    estimates=(np.float64, SHORTLIST + BLOCK),
    positions=(np.int64, SHORTLIST + BLOCK),
    ladder=LADDER,  # of estimates
    cutoff=CUTOFF,  # this and the pool hold exact measures
    pool=POOL,
)


class Sweep(NamedTuple):
    queries: Floats  # (m, dimensions)
    bounds: Floats
    centre: Floats
    scale: float  # a power of two
    factors: Array  # (groups, dimensions, GROUP) float32: -2q
    limits: Array  # (groups * GROUP,) float32: a point passes if |x|^2 - 2 q.x is within this; -inf for padding
    panel: Array  # (dimensions + GROUP, BLOCK) float32: one block as x, then a group's estimates
    members: Array  # (m,) of MEMBER
    lists: Floats  # (m, LISTS, room): each member's pool
    interrupt: int


@inline
def largest_estimate(sweep: Sweep, member: Struct) -> float:
    """No point among the k best has a larger estimate."""
    error = (4 * len(sweep.centre) + 32) * FLOAT32_ROUNDING
    slack = 3 * error * member.squared_length + FLOAT32_UNDERFLOW
    reach = min(member.cutoff.bound * sweep.scale**2, (member.kth_estimate + slack) / (1 - 2 * error))
    return reach * (1 + 3 * error) + 1.5 * slack


@inline
def measure_shortlist(tree: Tree, query: Floats, member: Struct, pool: Pool, limit: float) -> None:
    """Move the points whose estimates are within the limit to the pool, with their exact measures."""
    out_of_line()
    for entry in range(member.listed):
        if member.estimates[at(entry)] <= limit:
            position, total = member.positions[at(entry)], 0.0
            start = (position >> BLOCK_BITS) * tree.dimensions * BLOCK + (position & (BLOCK - 1))
            for axis in range(tree.dimensions):
                gap = tree.points[at(start + axis * BLOCK)] - query[at(axis)]
                total += gap * gap
            if total <= pool.cutoff.bound:
                add_candidate(pool, total, tree.records[at(position)])
                cut_back_if_full(pool)
    member.listed = 0


@inline
def measure_block(tree: Tree, query: Floats, pool: Pool, block: int, mask: int) -> None:
    """Where rounding lets most points through, measuring all at once costs no more than in the tree."""
    out_of_line()
    add_block(pool, tree.records, block, Euclidean(2.0).to_points(tree, query, block, np.inf), mask)
    cut_back_if_full(pool)


@inline
def weed_shortlist(member: Struct, limit: float) -> int:
    """Drop the points whose estimates are beyond the limit. Returns how many are left."""
    out_of_line()
    kept = 0
    for entry in range(member.listed):
        if member.estimates[at(entry)] <= limit:
            member.estimates[at(kept)] = member.estimates[at(entry)]
            member.positions[at(kept)] = member.positions[at(entry)]
            kept += 1
    member.listed = kept
    return kept


@inline
def shortlist(tree: Tree, sweep: Sweep, k: int, number: int, block: int, mask: int) -> None:
    """Take the masked points of a block, whose estimates for this member are in the panel."""
    member, query, row = sweep.members[at(number)], sweep.queries[at(number)], tree.dimensions + number % GROUP
    pool = Pool(member.cutoff, member.pool, sweep.lists[at(number)], NO_PAGE)
    if k <= LADDER_K:
        estimates = greater(widen(load(sweep.panel, row * BLOCK, BLOCK)) + member.squared_length, 0.0)
        limit = climb_ladder(member.ladder, k, estimates, mask)
        if limit < member.kth_estimate:
            member.kth_estimate = limit
    if count_bits(mask) > BLOCK // 2 and member.blocks_passed > FIRST_BLOCKS:
        measure_block(tree, query, pool, block, mask)
        mask = 0
    member.blocks_passed += 1
    listed = member.listed
    while mask:
        lane = lowest_bit(mask)
        mask &= mask - 1
        member.estimates[at(listed)] = sweep.panel[at(row), at(lane)] + member.squared_length
        member.positions[at(listed)] = block * BLOCK + lane
        listed += 1
    member.listed = listed
    # Without the ladder, only exact measures can lower the limit, so weeding would find nothing.
    if listed >= SHORTLIST and (k > LADDER_K or weed_shortlist(member, largest_estimate(sweep, member)) > STILL_LONG):
        measure_shortlist(tree, query, member, pool, largest_estimate(sweep, member))
    sweep.limits[at(number)] = largest_estimate(sweep, member) - member.squared_length


@inline
def start_member(sweep: Sweep, k: int, number: int) -> None:
    member, squared_length = sweep.members[number], 0.0
    reset_pool(Pool(member.cutoff, member.pool, sweep.lists[at(number)], NO_PAGE), k, sweep.bounds[number])
    reset_ladder(member.ladder, min(k, LADDER_K))
    for axis in range(len(sweep.centre)):
        value = (sweep.queries[number, at(axis)] - sweep.centre[at(axis)]) * sweep.scale
        sweep.factors[at(number // GROUP), at(axis), at(number % GROUP)] = -2 * value
        squared_length += value * value
    member.squared_length = squared_length
    member.kth_estimate = np.inf
    member.blocks_passed = 0
    member.listed = 0
    sweep.limits[number] = largest_estimate(sweep, member) - squared_length


@kernel
def sweep_nearest(
    handle: Array, program: Ints, sweep: Sweep, unit: Unit, distances: Floats, records: Ints, start: int
) -> int:
    """Answer the sweep's queries as the turns from `start` on. Returns 0, or NO_SUCH_RECORD.

    It runs no program, so a filter must come as bitmaps. If it is interrupted, its answers mean nothing.
    """
    tree, answers = tree_at(handle, program), answers_in(distances, records, program[:0])
    k = min(answers.width, tree.size)
    dimensions, factors, panel, limits = tree.dimensions, sweep.factors, sweep.panel, sweep.limits
    for number in range(len(sweep.queries)):
        start_member(sweep, k, number)

    for block in range(block_range(0, tree.size)[1]):
        if is_set(sweep.interrupt):
            return 0
        usable = usable_lanes(tree, block, 0, tree.size)
        if not usable:
            continue
        squares = splat(np.float32(0), BLOCK)
        for axis in range(dimensions):
            values = narrow((block_values(tree, block, axis) - sweep.centre[at(axis)]) * sweep.scale)
            store(panel, axis * BLOCK, values)
            squares = multiply_add(values, values, squares)
        for group in range(len(factors)):
            a = b = c = d = e = f = squares
            for axis in range(dimensions):
                values, row = load(panel, axis * BLOCK, BLOCK), factors[at(group), at(axis)]
                a, b = multiply_add(values, row[0], a), multiply_add(values, row[1], b)
                c, d = multiply_add(values, row[2], c), multiply_add(values, row[3], d)
                e, f = multiply_add(values, row[4], e), multiply_add(values, row[5], f)
            first, passed = group * GROUP, 0
            for place, estimates in enumerate((a, b, c, d, e, f)):
                store(panel, (dimensions + place) * BLOCK, estimates)
                passed |= (at_most(estimates, limits[at(first + place)]) != 0) << place
            while passed:
                place = lowest_bit(passed)
                passed &= passed - 1
                mask = usable & at_most(load(panel, (dimensions + place) * BLOCK, BLOCK), limits[at(first + place)])
                if first + place < len(sweep.queries):
                    shortlist(tree, sweep, k, first + place, block, mask)

    for number in range(len(sweep.queries)):
        member = sweep.members[number]
        pool = Pool(member.cutoff, member.pool, sweep.lists[at(number)], NO_PAGE)
        measure_shortlist(tree, sweep.queries[number], member, pool, largest_estimate(sweep, member))
        sort_pool(pool)
        first, end = answer_span(answers, start + number)
        hits, largest_record = write_pool(pool, unit, answers.distances, answers.records, first)
        if largest_record >= tree.size:
            return NO_SUCH_RECORD
        mark_missing(answers, tree, first + hits, end)
    return 0
