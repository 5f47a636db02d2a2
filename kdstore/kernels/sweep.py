"""Euclidean k-NN in one pass over the points, for when boxes no longer prune.

Sketches give every measure to within a proven margin, and only a shortlist is measured exactly. Take x and q as seen
from the centre. Rounding moves a direction by at most r = sqrt(dimensions) / (2 * CODE_LENGTH) of its length, and the
integers' products are exact, so x.q is off by at most (2 * r + r^2) * |x| * |q|. The measure |x|^2 + |q|^2 - 2 * x.q
is then off by at most (2 * r + r^2) * (|x|^2 + |q|^2). `_error` adds room for the rounding of every float.
"""

import math
from typing import NamedTuple

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints
from kdstore.base.shape import BLOCK, BLOCK_BITS
from kdstore.kernels.batch import NO_SUCH_RECORD, OUT_OF_RANGE, Wanted, answers_in, in_range, mark_missing
from kdstore.kernels.jit import Struct, at, inline, kernel, out_of_line, signed, structure
from kdstore.kernels.keys import descending, keys_of, measure_range
from kdstore.kernels.leaders import LEADERS_K, leader, merge_keys, reset_leaders
from kdstore.kernels.memory import is_set, viewed_as
from kdstore.kernels.norms import Euclidean
from kdstore.kernels.pool import Pools, offer_to_pool, pools_in, reset_pool, write_pool
from kdstore.kernels.sketch import CODE_LENGTH, Sketch, add_products, as_float32, sketch_block, sketch_query
from kdstore.kernels.tree import Tree, block_range, records_in, tree_at, usable_lanes
from kdstore.kernels.vector import (
    Lanes,
    at_most,
    choose,
    count_bits,
    load,
    narrow,
    prefetch,
    splat,
    store,
    take_lowest,
    widen,
)

GROUP = 6  # queries against one block: 12 of AVX2's 16 registers
SHORTLIST = 256  # the length at which a shortlist is weeded
STILL_LONG = SHORTLIST * 3 // 4  # if weeding leaves more, it is measured, or it would soon be weeded again
FIRST_BLOCKS = 16  # these pass in full only because there is no bound yet
CACHED_VALUES = 2**15  # of the points, while all shortlists are measured
FETCHED_AHEAD = 32 * BLOCK  # codes

# Lengths are scaled so that the longest is 1 at the most, and estimates are float32.
SMALLEST_REACH = 1e-120
FLOAT32_ROUNDING = 2.0**-24
FLOAT32_UNDERFLOW = 1e-30  # squares below this may vanish

# One query of a sweep. Its pool holds exact measures, and that pool's leaders the highest that estimates allow.
MEMBER = structure(
    floors=(np.float32, BLOCK),  # the least that the points of this block can measure, less `own_floor`
    limit=np.float32,  # of those
    factor=np.float32,  # from a product of codes to 2 * x.q / |x|
    length=np.float64,
    own_floor=np.float64,  # the query's share of every floor
    ceiling=np.float64,  # the k-th best measures at most this
    blocks_passed=np.int64,
    listed=np.int64,  # the shortlist's length
    measured=np.int64,  # its entries that have been measured exactly
    listed_floors=(np.float32, SHORTLIST + BLOCK),
    positions=(np.uint32, SHORTLIST + BLOCK),
)


class Sweep(NamedTuple):
    """Some queries of a batch, and room to answer them."""

    numbers: Ints  # (m,) of the queries
    sketch: Sketch  # of all points, or else room for one block's
    is_stored: bool
    reach: float  # no point is further from the sketch's centre
    codes: Array  # (m, pairs of axes) uint32, for the queries'
    members: Array  # (m,) of MEMBER
    memory: Floats  # for m pools
    interrupt: int


class Search(NamedTuple):
    tree: Tree
    points: Floats
    sweep: Sweep
    pools: Pools
    scale: float
    error: float


@inline
def _error(dimensions: int) -> float:
    return 1.001 * math.sqrt(dimensions) / CODE_LENGTH + 64 * FLOAT32_ROUNDING


@kernel
def sweep_nearest(
    handle: Array, program: Ints, points: Floats, wanted: Wanted, sweep: Sweep, distances: Floats, records: Ints
) -> int:
    """Returns 0, or a negative failure. If it is interrupted, its answers mean nothing.

    It runs no program, so a filter must come as bitmaps.
    """
    tree, answers = tree_at(handle, program), answers_in(distances, records, wanted.offsets)
    k, count, longest = min(answers.width, tree.size), len(sweep.numbers), max(sweep.reach, SMALLEST_REACH)
    for number in range(count):
        query, codes = points[at(sweep.numbers[at(number)])], sweep.codes[at(number)]
        if not in_range(query):
            return OUT_OF_RANGE
        length = sketch_query(query, sweep.sketch.centre, viewed_as(codes, np.int16, 2 * len(codes)))
        sweep.members[at(number)].length = length
        longest = max(longest, length)
    pools = pools_in(sweep.memory, k, count, tree.size)
    search = Search(tree, points, sweep, pools, 1 / longest, _error(tree.dimensions))
    for number in range(count):
        reach = wanted.reaches[at(sweep.numbers[at(number)])] if len(wanted.reaches) else wanted.reach
        _start_member(search, number, k, reach)

    for block in range(block_range(0, tree.size)[1]):
        if is_set(sweep.interrupt):
            return 0
        usable = usable_lanes(tree, block, 0, tree.size)
        if usable:
            _sweep_block(search, block, usable)

    _measure_shortlists(search, 0, count)
    for number in range(count):
        first = sweep.numbers[at(number)] * answers.width
        hits, largest_record = write_pool(pools, number, wanted.unit, answers.distances, answers.records, first)
        if largest_record >= tree.size:
            return NO_SUCH_RECORD
        mark_missing(answers, tree, first + hits, first + answers.width)
    return 0


@inline
def _start_member(search: Search, number: int, k: int, reach: float) -> None:
    member, pool = search.sweep.members[at(number)], search.pools.states[at(number)]
    reset_pool(pool, k, reach)
    reset_leaders(pool.leaders, min(k, LEADERS_K))
    member.length *= search.scale
    member.factor = 2 * member.length / CODE_LENGTH**2
    member.own_floor = (1 - search.error) * member.length**2 - FLOAT32_UNDERFLOW
    member.ceiling = np.inf
    member.blocks_passed = 0
    member.listed = 0
    _renew_limit(member, pool, search.scale)


@inline
def _renew_limit(member: Struct, pool: Struct, scale: float) -> None:
    member.limit = min(pool.bound * scale * scale, member.ceiling) - member.own_floor


@inline
def _sweep_block(search: Search, block: int, usable: int) -> None:
    sweep, sketch, place = search.sweep, search.sweep.sketch, block if search.sweep.is_stored else 0
    if not sweep.is_stored:
        sketch_block(search.tree.points, block, sketch, place)
    lengths = narrow(load(sketch.lengths, place * BLOCK, BLOCK) * search.scale)
    shortened, (count, pairs) = lengths * (1 - search.error), sweep.codes.shape
    first, start, zeros = 0, place * pairs * BLOCK, splat(np.uint32(0), BLOCK)
    while first < count:
        a = b = c = d = e = f = zeros
        if first + GROUP <= count:
            size, own = GROUP, sweep.codes[first : first + GROUP]
            for pair in range(pairs):
                codes, column = load(sketch.codes, start + pair * BLOCK, BLOCK), at(pair)
                a, b = add_products(a, codes, own[0, column]), add_products(b, codes, own[1, column])
                c, d = add_products(c, codes, own[2, column]), add_products(d, codes, own[3, column])
                e, f = add_products(e, codes, own[4, column]), add_products(f, codes, own[5, column])
        else:
            size = 1
            for pair in range(pairs):
                prefetch(sketch.codes, start + pair * BLOCK + FETCHED_AHEAD)
                a = add_products(a, load(sketch.codes, start + pair * BLOCK, BLOCK), sweep.codes[at(first), at(pair)])
        passed = 0
        for offset, products in enumerate((a, b, c, d, e, f)):
            if offset < size:
                member = sweep.members[at(first + offset)]
                floors = lengths * (shortened - as_float32(products) * member.factor)
                store(member.floors, 0, floors)
                passed |= (at_most(floors, member.limit) & usable != 0) << offset
        while passed:
            offset, passed = take_lowest(passed)
            _shortlist(search, first + offset, block, usable, lengths)
        first += size


@inline
def _shortlist(search: Search, number: int, block: int, usable: int, lengths: Lanes) -> None:
    """Take those of a block's points whose floors are within the limit."""
    member, pool = search.sweep.members[at(number)], search.pools.states[at(number)]
    floors = load(member.floors, 0, BLOCK)
    lanes = usable & at_most(floors, member.limit)
    if pool.k <= LEADERS_K:
        margins = (widen(lengths) * widen(lengths) + member.length**2) * (2 * search.error) + 2 * FLOAT32_UNDERFLOW
        ceilings = choose(lanes, widen(floors) + member.own_floor + margins, np.inf)
        merge_keys(pool.leaders, pool.k, descending(keys_of(ceilings, 0, BLOCK - 1)))
        ceiling = measure_range(leader(pool.leaders, pool.k - 1), BLOCK - 1)[1]
        member.ceiling = ceiling if ceiling < member.ceiling else member.ceiling
    if count_bits(lanes) > BLOCK // 2 and member.blocks_passed > FIRST_BLOCKS:
        _measure_block(search, number, block, lanes)
        lanes = 0
    member.blocks_passed += 1
    while lanes:
        lane, lanes = take_lowest(lanes)
        member.listed_floors[at(member.listed)] = member.floors[at(lane)]
        member.positions[at(member.listed)] = block * BLOCK + lane
        member.listed += 1
    # Without the leaders, only exact measures can lower the limit, so weeding would find nothing.
    if member.listed >= SHORTLIST and (pool.k > LEADERS_K or _weed_shortlist(member) > STILL_LONG):
        _measure_shortlists(search, number, number + 1)
    _renew_limit(member, pool, search.scale)


@inline
def _weed_shortlist(member: Struct) -> int:
    """Drop the points whose floors are beyond the limit. Returns how many are left."""
    out_of_line()
    kept = 0
    for entry in range(member.listed):
        if member.listed_floors[at(entry)] <= member.limit:
            member.listed_floors[at(kept)] = member.listed_floors[at(entry)]
            member.positions[at(kept)] = member.positions[at(entry)]
            kept += 1
    member.listed = kept
    return kept


@inline
def _measure_shortlists(search: Search, first: int, end: int) -> None:
    """Empty some members' shortlists into their pools. A point's values lie far apart, so they go through together."""
    out_of_line()
    members, stop = search.sweep.members, 0
    for number in range(first, end):
        _weed_shortlist(members[at(number)])
        members[at(number)].measured = 0
    while stop < search.tree.size:
        stop += CACHED_VALUES // search.tree.dimensions + BLOCK if end - first > GROUP else search.tree.size
        for number in range(first, end):
            member = members[at(number)]
            while member.measured < member.listed and member.positions[at(member.measured)] < stop:
                _measure_point(search, number, signed(member.positions[at(member.measured)]))
                member.measured += 1
    for number in range(first, end):
        members[at(number)].listed = 0


@inline
def _measure_point(search: Search, number: int, position: int) -> None:
    tree, query = search.tree, search.points[at(search.sweep.numbers[at(number)])]
    block, lane, total = position >> BLOCK_BITS, position & (BLOCK - 1), 0.0
    for axis in range(tree.dimensions):
        gap = tree.points[at((block * tree.dimensions + axis) * BLOCK + lane)] - query[at(axis)]
        total += gap * gap
    offer_to_pool(search.pools, number, splat(total, BLOCK), records_in(tree, block), 1 << lane)


@inline
def _measure_block(search: Search, number: int, block: int, lanes: int) -> None:
    """Where rounding lets most points through, measuring all at once costs no more than in the tree."""
    out_of_line()
    tree, query = search.tree, search.points[at(search.sweep.numbers[at(number)])]
    measures = Euclidean(2.0).to_points(tree, query, block, np.inf)
    offer_to_pool(search.pools, number, measures, records_in(tree, block), lanes)
